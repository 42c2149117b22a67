#pragma once

#include <span>

#include "core/exchange.h"
#include "core/roster.h"
#include "stages/timeline/timeline.h"

namespace lockstep::align {

// Collective. Gives each send and receive the other rank of the job, where the trace tells it, or else
// kNoRank.
//
// PyTorch writes peers as ranks of the job, and other tools as positions in the group. A number can be both,
// so the whole run decides: one peer that can only be a position makes them all positions. In a group of two
// the peer goes without saying. Gloo and older NCCL traces give a position and no group; that is the one in
// which no rank would be writing to itself.
void resolve_peers(Exchange& exchange, const Roster& roster, std::span<timeline::Timeline> timelines);

}  // namespace lockstep::align
