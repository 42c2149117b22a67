#pragma once

#include <string>

#include "core/results.h"
#include "core/roster.h"

// What the findings of all kinds say in the same way.
namespace lockstep::diagnose {

// The known hosts of `ranks`, sorted.
std::vector<std::string> hosts_of(const RankSet& ranks, const Roster& roster);

// Sets the finding's ranks, and their hosts and devices where those are known.
void name_culprits(Finding& finding, RankSet ranks, const Roster& roster);

// "rank 5 on gpu-002 (device 1)", "ranks 4-5", "ranks 0-63 on gpu-001, gpu-002, gpu-003 and 5 more hosts".
std::string describe_ranks(const RankSet& ranks, const Roster& roster);

// "group dp (ranks 0-6:2)".
std::string describe_group(const Group& group);

// "1.8 rank-seconds".
std::string describe_cost(Nanos lost);

// The share of `samples` that bear a finding out, drawn towards one half, and lowered for fewer than five. It
// orders findings by their support, and is not a calibrated probability.
double confidence_from(size_t agreeing, size_t samples);

}  // namespace lockstep::diagnose
