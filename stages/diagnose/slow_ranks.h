#pragma once

#include <span>
#include <vector>

#include "stages/diagnose/peers.h"

namespace lockstep::diagnose {

// Fewer steps cannot show that anything persists.
constexpr size_t kStepsToJudge = 3;

// Someone is always last. A rank is slow only if its own work exceeds its peers' by a good margin (size), it
// does so in most steps or in repeated pauses (persistence), and others waited because of it (cost). Ranks
// that share a host and a cause make one finding.
std::vector<Finding> find_slow_ranks(std::span<const Comparison> comparisons, const Survey& survey,
                                     const Roster& roster);

}  // namespace lockstep::diagnose
