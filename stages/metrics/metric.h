#pragma once

#include <span>
#include <string>

#include "core/results.h"
#include "stages/timeline/timeline.h"

namespace lockstep::metrics {

// What a metric sees of one rank. Both are on the rank's own clock, counted from the run's origin.
struct RankData {
  std::span<const Trace> captures;
  const timeline::Timeline& timeline;
};

// A metric's state over some of a run's ranks.
struct Partial {
  double sum = 0;
  int32_t ranks = 0;   // how many gave a value
  std::string reason;  // why the first of the others gave none

  static Partial of(double value) { return {.sum = value, .ranks = 1}; }
  static Partial none(std::string_view why) { return {.reason = std::string(why)}; }
  void serialize(auto& archive) { archive(sum, ranks, reason); }
};

Partial add_partials(const Partial& a, const Partial& b);
double mean_of_ranks(const Partial& partial);

// Everything about a metric: this drives the help text, the results, the site and Prometheus. Raise
// `info.version` when the same traces would give another value.
struct Metric {
  MetricInfo info;
  TableSet tables;                                 // which events `map` reads
  Partial (*map)(const RankData& rank) = nullptr;  // pure
  Partial (*merge)(const Partial& a,
                   const Partial& b) = add_partials;         // associative; applied in order of rank
  double (*finish)(const Partial& partial) = mean_of_ranks;  // only called if some rank gave a value
};

constexpr std::string_view kNoSteps =
    "the trace marks no steps; call the profiler's step() once an iteration, with a schedule";

}  // namespace lockstep::metrics
