#include "stages/metrics/registry.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/algorithms.h"
#include "stages/metrics/communication.h"
#include "stages/metrics/step_time.h"

namespace lockstep::metrics {

std::span<const Metric> registry() {
  static const std::vector<Metric> metrics{
      avg_step_time(),
      total_communication_time(),
      communication_fraction(),
      compute_comm_overlap(),
  };
  return metrics;
}

const Metric& find_metric(std::string_view name) {
  const auto name_of_metric = [](const Metric& metric) -> std::string_view { return metric.info.name; };
  const auto found = std::ranges::find(registry(), name, name_of_metric);
  if (found == registry().end()) {
    throw UsageError(fmt::format("there is no metric '{}'. Choose from {}.", name,
                                 fmt::join(project(registry(), name_of_metric), ", ")));
  }
  return *found;
}

TableSet tables_needed() {
  TableSet tables;
  for (const Metric& metric : registry()) tables.add(metric.tables);
  return tables;
}

RankPartials map_rank(const RankData& rank) {
  return {.rank = rank.timeline.rank,
          .whole = rank.timeline.whole,
          .partials = project(registry(), [&](const Metric& metric) { return metric.map(rank); })};
}

void reduce_ranks(std::vector<RankPartials> ranks, RunResult& run) {
  std::ranges::sort(ranks, {}, &RankPartials::rank);
  for (size_t m = 0; m < registry().size(); ++m) {
    const Metric& metric = registry()[m];
    const bool only_whole = std::ranges::any_of(
        ranks, [m](const RankPartials& rank) { return rank.whole && rank.partials[m].ranks > 0; });

    Partial total = ranks.empty() ? Partial::none("no trace of the run could be read") : Partial();
    for (const RankPartials& rank : ranks) {
      const Partial partial =
          rank.whole || !only_whole
              ? rank.partials[m]
              : Partial::none(fmt::format("the trace of rank {} is cut short", rank.rank.value));
      total = metric.merge(total, partial);
      if (partial.ranks > 0)
        run.rank_metrics.push_back({rank.rank, metric.info.name, metric.finish(partial)});
    }
    run.metrics.push_back({.name = metric.info.name,
                           .version = metric.info.version,
                           .unit = metric.info.unit,
                           .value = total.ranks > 0 ? std::optional(metric.finish(total)) : std::nullopt,
                           .ranks = total.ranks,
                           .reason = total.reason});
  }
}

}  // namespace lockstep::metrics
