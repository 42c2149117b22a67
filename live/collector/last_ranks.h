#pragma once

#include "live/collector/job.h"
#include "live/collector/settings.h"

namespace lockstep::live {

// A hang that no call shows: the job cannot end, because some ranks have left it and wait for the rest, who
// do nothing. Those may well be writing results, so it takes the grace, unless they are stopped.
std::optional<Finding> find_last_ranks(const Job& job, const CollectorSettings& settings);

}  // namespace lockstep::live
