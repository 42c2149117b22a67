#pragma once

#include <vector>

#include "core/communication.h"

namespace lockstep::align {

// For traces that declare no groups: those that a device mesh of any shape over `world` would give `rank`.
// Their shapes come in the same order on every rank.
std::vector<Group> mesh_groups(TraceRank rank, const RankSet& world);

}  // namespace lockstep::align
