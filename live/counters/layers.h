#pragma once

#include "core/results.h"
#include "live/counters/history.h"

namespace lockstep::live {

// See Vitals::explain().
void explain_with_counters(Finding& finding, const JobHistory& job, Nanos span);

}  // namespace lockstep::live
