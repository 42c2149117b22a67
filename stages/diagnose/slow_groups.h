#pragma once

#include <span>
#include <vector>

#include "stages/diagnose/survey.h"

namespace lockstep::diagnose {

// Finds the links behind groups whose transfers are slower than those of their siblings.
//
// A ring runs at the pace of its worst link, so one group cannot tell where that is. We look for the rank or
// host that the slow groups have in common and that no healthy group clears. If there is one, it is a slow
// rank with cause `network`. Otherwise the finding is a slow collective, and lists the ranks that tie.
// `has_culprits` tells whether another finding already accounts for some waiting.
std::vector<Finding> find_slow_groups(const Survey& survey, std::span<const GroupRow> groups,
                                      bool has_culprits, const Roster& roster);

}  // namespace lockstep::diagnose
