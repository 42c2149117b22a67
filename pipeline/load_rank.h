#pragma once

#include <functional>
#include <vector>

#include "pipeline/plan.h"
#include "pipeline/shard_cache.h"

namespace lockstep::pipeline {

using ShardReader = std::function<Trace(const ShardSource&, TableSet)>;

// A rank's captures, with times counted from the run's origin, and with the tables that its timeline needs.
std::vector<Trace> load_rank(const RankSource& source, const Roster& roster, const ShardReader& read);
std::vector<Trace> load_rank(const RankSource& source, const Roster& roster, const ShardCache& cache);

}  // namespace lockstep::pipeline
