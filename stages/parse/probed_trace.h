#pragma once

#include <map>
#include <vector>

#include "core/probed.h"
#include "core/trace.h"

// Turns what a probe recorded into a trace, for stored logs and for the collector's window alike.
//
// A probe sees only calls. So the rank's own work is all the time in which it waited for none, and a step
// runs from the last call of the step before to its own last call.
namespace lockstep::parse {

// With its members only if those are all ranks. A name need not be unique, so the id stands in for it.
Group group_of(const ProbedGroup& group, int32_t world_size);

// `calls` are sound, have ended, and are in the order in which they did; each names one of `groups`. Their
// first and last steps may be incomplete, and get no mark. Nor does a step in which records were dropped.
TraceInfo trace_calls(const ProbedRank& rank, const std::map<uint16_t, Group>& groups,
                      std::vector<ProbedCall> calls, Nanos time_base, EventSink& sink);

}  // namespace lockstep::parse
