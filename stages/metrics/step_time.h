#pragma once

#include "stages/metrics/metric.h"

namespace lockstep::metrics {

Metric avg_step_time();

}  // namespace lockstep::metrics
