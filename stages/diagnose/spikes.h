#pragma once

#include <span>
#include <vector>

#include "stages/diagnose/survey.h"

namespace lockstep::diagnose {

// Finds single collectives whose transfer took far longer than that of their like in the same group, as when
// a link flaps. A group's spikes make one finding.
// `has_culprits` tells whether another finding already accounts for some waiting.
std::vector<Finding> find_spikes(const Survey& survey, std::span<const GroupRow> groups, bool has_culprits,
                                 const Roster& roster);

}  // namespace lockstep::diagnose
