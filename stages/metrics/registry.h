#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "stages/metrics/metric.h"

namespace lockstep::metrics {

// Every built-in metric, in the order in which they are shown.
std::span<const Metric> registry();

// Throws UsageError, listing the names, if there is no such metric.
const Metric& find_metric(std::string_view name);

// One rank's state for each metric of the registry.
struct RankPartials {
  TraceRank rank;
  bool whole = true;
  std::vector<Partial> partials;

  void serialize(auto& archive) { archive(rank, whole, partials); }
};

TableSet tables_needed();
RankPartials map_rank(const RankData& rank);

// Fills in the run's `metrics` and `rank_metrics`. A trace that was cut short would bias a mean, so such
// ranks count only where no whole one gives a value.
void reduce_ranks(std::vector<RankPartials> ranks, RunResult& run);

}  // namespace lockstep::metrics
