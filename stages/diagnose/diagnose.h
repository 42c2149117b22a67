#pragma once

#include <vector>

#include "core/exchange.h"
#include "core/results.h"
#include "core/roster.h"
#include "stages/align/align.h"

namespace lockstep::diagnose {

class CauseModel;

// Collective. On the root, fills in all that `run` says about alignment and diagnosis: its verdict, findings,
// coverage, ranks, steps, groups and collectives. With a `model`, that judges the ranks' own work in place of
// the rules.
void diagnose(const Team& team, const Roster& roster, std::vector<timeline::Timeline> timelines,
              align::Alignment alignment, RunResult& run, const CauseModel* model = nullptr);

}  // namespace lockstep::diagnose
