#pragma once

#include <vector>

#include "core/exchange.h"
#include "core/results.h"
#include "core/roster.h"
#include "stages/align/align.h"

namespace lockstep::diagnose {

// Collective. On the root, fills in all that `run` says about alignment and diagnosis: its verdict, findings,
// coverage, ranks, steps, groups and collectives.
void diagnose(const Team& team, const Roster& roster, std::vector<timeline::Timeline> timelines,
              align::Alignment alignment, RunResult& run);

}  // namespace lockstep::diagnose
