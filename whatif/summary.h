#pragma once

#include <span>
#include <vector>

#include "core/exchange.h"
#include "core/results.h"
#include "whatif/mending.h"
#include "whatif/record/programs.h"
#include "whatif/scenario.h"

// The main job's part of what-if: a few coarse steps, so that it adds little to the time and memory of the
// rest.
namespace lockstep::whatif {

// Nothing for a run that the main job does not replay.
std::optional<Sampling> sampling_for(const Roster& roster);

// Collective. Each process passes its ranks' programs. Only the root gets anything.
ReplaySummary summarize(const Team& team, std::span<const Program> programs, const Roster& roster,
                        const Workload& card);

// Collective. Gives the findings of the root's `run` their step_gain.
void add_step_gains(const Team& team, std::vector<Program> programs, const Roster& roster, RunResult& run);

Stages stages_of(const RunResult& run);
// Every culprit of a slow rank's finding.
RankSet stragglers_of(const RunResult& run);

}  // namespace lockstep::whatif
