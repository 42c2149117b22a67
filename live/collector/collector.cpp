#include "live/collector/collector.h"
