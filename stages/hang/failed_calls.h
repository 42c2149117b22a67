#pragma once

#include <span>

#include "stages/hang/standing.h"

// Gloo retires a call that fails just like one that succeeds, so its rank seems idle, and would be blamed by
// those who wait for it. These find such calls, and mark them as pending again.
namespace lockstep::hang {

// For when a log says that Gloo timed out. A failed call is a rank's last, and one from which no member went
// on.
void reopen_timed_out_calls(std::span<Standing> standings, Nanos timeout);

// A process that exits closes its sockets, which fails every call with it at once. That shows if others still
// wait, while each partner of a rank without a record has ended with a call that they share.
void reopen_broken_calls(std::span<Standing> standings, int32_t world_size);

}  // namespace lockstep::hang
