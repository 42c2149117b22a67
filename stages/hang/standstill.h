#pragma once

#include <string>

#include "stages/hang/origins.h"
#include "stages/hang/waiting_time.h"

// Tells a job that hangs from a picture of one that runs. In both, some ranks wait for others.
//
// Time proves a hang: a watchdog's timeout, or a wait far beyond the job's rhythm. Most dumps hold no such
// time, and then their shape has to do. A hung job has come to rest: the dumps agree on what has finished,
// however far apart they were taken; no call is free to end; and every rank has gone on until it had to wait,
// so that none is left that neither waits nor is waited for. A running job seldom looks like that.
namespace lockstep::hang {

// Whether the calls at the origin, or those that wait for it, have been pending for too long.
bool is_overdue(const Origin& origin, const WaitGraph& graph, const WaitingTime& time);

// What speaks against a standstill; empty if nothing does.
std::string sign_of_movement(const WaitGraph& graph, std::span<const Origin> origins,
                             const WaitingTime& time);

// Whether ranks wait only for idle ones, with nothing queued, and for no longer than the job's usual gaps. A
// hang may look like that, but so does a running job between two calls.
bool is_ordinary_moment(const WaitGraph& graph, std::span<const Origin> origins, const WaitingTime& time);

}  // namespace lockstep::hang
