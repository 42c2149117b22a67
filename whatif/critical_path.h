#pragma once

#include <vector>

#include "whatif/replay.h"

namespace lockstep::whatif {

// A part of the chain of work that sets a step's length. Waiting is never on it: whatever was waited for is.
struct Stretch {
  TraceRank rank;  // of a transfer, the member that came last
  Activity activity = Activity::kIdle;
  Nanos length{};
};

// In order of time. The lengths add up to the schedule's step.
std::vector<Stretch> critical_path(const Graph& graph, const Timing& timing, const Schedule& schedule);

}  // namespace lockstep::whatif
