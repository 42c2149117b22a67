#pragma once

#include "stages/metrics/metric.h"

// These follow CCL-Bench's definitions, so that the numbers can be compared with its leaderboard. In
// particular a kernel counts in the step during which it ran, not the one that launched it.
namespace lockstep::metrics {

Metric total_communication_time();
Metric communication_fraction();
Metric compute_comm_overlap();

}  // namespace lockstep::metrics
