#pragma once

#include <vector>

#include "core/roster.h"
#include "stages/align/signature.h"

// Works out the group of calls that name none: all of Gloo's, and NCCL's before 2024.
//
// The candidates are the groups that the trace declares, or else the regular ones that frameworks make. In
// the right group, two ranks' calls end a constant time apart, whatever their clocks say. That also holds in
// any part of the right group, so we take the largest candidate that is about as steady as the best. Lanes
// with the same purpose pool their evidence, and so decide alike.
namespace lockstep::align {

struct LaneGroup {
  TraceRank rank;
  uint64_t lane = 0;
  Group group;

  void serialize(auto& archive) { archive(rank, lane, group); }
};

// Leaves out the lanes that no candidate fits.
std::vector<LaneGroup> infer_groups(std::vector<Signature> signatures, const Roster& roster);

}  // namespace lockstep::align
