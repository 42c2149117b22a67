#include "tuning/search/space.h"
