#pragma once

#include <optional>
#include <span>
#include <vector>

#include "stages/align/clocks.h"
#include "stages/align/matcher.h"

namespace lockstep::align {

// What alignment found out about one call.
struct CallTiming {
  CollectiveKey key = kUnmatched;
  GroupKey group;
  Nanos all_arrived{};    // the last member's start, on the common clock
  Nanos lead{};           // how long before that this member started
  Nanos wait{};           // the first part of the call; the rest is transfer
  StepId step;            // the same for all members
  int32_t slot = 0;       // its place in its series
  int32_t members = 0;    // whose calls were found
  bool complete = false;  // otherwise some of the transfer may be waiting for other ranks

  [[nodiscard]] bool matched() const { return key != kUnmatched; }
};

struct SplitCollective {
  CollectiveRow row;
  std::vector<CallTiming> timings;  // one for each member
};

// Splits each member's call into waiting for the others and transfer. Nothing if the calls were matched by
// order and one ended before another began, which shows that they are not one collective.
std::optional<SplitCollective> split_collective(Members members, const Clocks& clocks);

}  // namespace lockstep::align
