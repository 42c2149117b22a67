#pragma once

#include <span>
#include <vector>

#include "core/exchange.h"
#include "pipeline/model_file.h"
#include "pipeline/plan.h"
#include "pipeline/shard_cache.h"
#include "schedulers/work_queue.h"

namespace lockstep::pipeline {

// Collective. Takes every run through alignment, metrics and diagnosis; the root gets the results, in order
// of name. Without a `model`, the rules judge.
//
// The whole team works on each large run in turn. Small runs would spend that time on messages, so each is
// given to a single thread, which runs the same code as a team of one.
std::vector<RunResult> analyse_runs(const Team& team, std::span<const Manifest> manifests,
                                    const ShardCache& cache, const ModelFile* model,
                                    const schedulers::ProgressObserver& observer);

}  // namespace lockstep::pipeline
