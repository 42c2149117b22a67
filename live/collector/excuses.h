#pragma once

#include "live/collector/job.h"

// The times at which a sound job keeps ranks waiting for long.
namespace lockstep::live {

// Whether the rank has yet to fall into a rhythm. Until then, its peers may be loading or compiling.
bool is_starting_up(const LiveRank& rank, const ProbedCall& pending);

// For how long the rank itself stayed away before the call, if that was far longer than usual; otherwise 0.
// Its peers are then likely doing the same, as in a checkpoint, and need not all be done at once.
Nanos own_break_before(const LiveRank& rank, const ProbedCall& pending);

}  // namespace lockstep::live
