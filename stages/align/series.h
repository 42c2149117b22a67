#pragma once

#include <span>
#include <vector>

#include "stages/timeline/timeline.h"

namespace lockstep::align {

// A *series* is one rank's calls of one group, operation and size in one step; without steps, in one
// capture. Every member issues a series in the same order, so a call's place in it names the collective.
// Counting each kind of call apart keeps a missing call from shifting the places of other kinds.
struct Place {
  uint64_t kind = 0;
  uint64_t series = 0;  // a hash of the group, step and kind
  int32_t index = 0;
  int32_t length = 0;
};

// A hash of the operation and size; of a message, of its direction, so that a send and its receive are alike.
uint64_t kind_of(const timeline::Call& call);

// One for each call. `groups` gives each call's group; those without one are counted together.
std::vector<Place> place_calls(std::span<const timeline::Call> calls, std::span<const GroupKey> groups);

}  // namespace lockstep::align
