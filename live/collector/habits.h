#pragma once

#include "live/collector/job.h"

// What a rank's earlier calls say of where it stands now.
namespace lockstep::live {

// Whether the rank has yet to fall into a rhythm. Until then, its peers may be loading or compiling.
bool is_starting_up(const LiveRank& rank, const ProbedCall& pending);

// For how long the rank itself stayed away before the call, if that was far longer than usual; otherwise 0.
// Its peers are then likely doing the same, as in a checkpoint, and need not all be done at once.
Nanos own_break_before(const LiveRank& rank, const ProbedCall& pending);

// Whether its latest calls, up to those that are open, come in an order in which they never came before.
bool has_left_its_order(const LiveRank& rank);

}  // namespace lockstep::live
