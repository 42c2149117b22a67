#pragma once

#include <span>
#include <vector>

#include "stages/diagnose/peers.h"

namespace lockstep::diagnose {

// Finds delays that strike another rank in each step, so that no rank stands out and yet every step is late:
// batches of uneven size, and pauses such as garbage collection's. The `slow` ranks are left out.
std::vector<Finding> find_wandering_delays(std::span<const Comparison> comparisons, const Survey& survey,
                                           const RankSet& slow, const Roster& roster);

}  // namespace lockstep::diagnose
