#pragma once

#include "core/records.h"
#include "live/collector/job.h"

// A running job's ranks, as the records that the diagnosis of hangs takes from dumps.
namespace lockstep::live {

// Where the rank stands. A call that it has waited for since `hang_after` counts as timed out.
RankRecord record_of(const LiveRank& rank, const Job& job, Nanos hang_after);

// Where the rank stood when it entered the last call of `lead_up`, as if it still did.
RankRecord record_at(const LiveRank& rank, std::span<const ProbedCall> lead_up, Nanos waited);

}  // namespace lockstep::live
