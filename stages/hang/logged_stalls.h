#pragma once

#include "stages/hang/origins.h"

// A log names neither a group's members nor a transfer's peer. So a call that every known member has entered
// may still be waiting for a rank that timed out somewhere else, and is no sign of a bad link.
namespace lockstep::hang {

// Turns such origins from kInFlight into kUnclear, or into kOneWay. Keeps them in order of kind.
void reconsider_logged_stalls(std::vector<Origin>& origins, const WaitGraph& graph);

}  // namespace lockstep::hang
