#pragma once

#include <span>

#include "core/exchange.h"
#include "stages/align/align.h"

namespace lockstep::diagnose {

// Collective. If no rank marks steps, as in most inference traces, makes up for them, and returns true.
//
// Steps serve two ends, which need different cuts. Blame needs all members of a collective in one step, so
// collectives are dealt to equal slices of time. Peers must be compared over the same work, which a slow rank
// does later than the others; so each rank's own steps are equal counts of its calls, in whole iterations if
// the calls repeat.
bool slice_if_stepless(Exchange& exchange, const Roster& roster, std::span<timeline::Timeline> timelines,
                       align::Alignment& alignment);

}  // namespace lockstep::diagnose
