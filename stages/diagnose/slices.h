#pragma once

#include <span>

#include "core/exchange.h"
#include "stages/align/align.h"

namespace lockstep::diagnose {

// Collective. If no rank marks steps, as in most inference traces, cuts each capture into equal slices of
// time that stand in for them. A rank's slice ends with its last collective in it, so the ranks' slices hold
// the same work.
void slice_if_stepless(Exchange& exchange, std::span<timeline::Timeline> timelines,
                       align::Alignment& alignment);

}  // namespace lockstep::diagnose
