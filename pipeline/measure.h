#pragma once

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
// process.
AlignedRanks measure_run(const Team& team, const Manifest& manifest, const ShardCache& cache,
                         const schedulers::ProgressObserver& observer, RunResult& run);

}  // namespace lockstep::pipeline
