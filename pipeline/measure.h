#pragma once

#include <optional>
#include <vector>

#include "pipeline/plan.h"
#include "pipeline/shard_cache.h"
#include "schedulers/work_queue.h"
#include "stages/align/align.h"
#include "whatif/program.h"

namespace lockstep::pipeline {

// This process's share of a run.
struct AlignedRanks {
  std::vector<timeline::Timeline> timelines;  // in order of rank
  align::Alignment alignment;
  std::vector<whatif::Program> programs;  // of a few steps
};

// Collective. Loads and aligns the run's ranks, and on the root gives `run` its built-in metrics, kernels,
// traffic and replay. A rank's events are in memory only while its task runs; its timeline stays with that
// process. A `replay` that is given is not worked out again, and then there are no programs.
AlignedRanks measure_run(const Team& team, const Manifest& manifest, const ShardCache& cache,
                         const schedulers::ProgressObserver& observer,
                         const std::optional<ReplaySummary>& replay, RunResult& run);

}  // namespace lockstep::pipeline
