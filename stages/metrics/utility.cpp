#include <fmt/core.h>

#include "stages/metrics/metric.h"

namespace lockstep::metrics {
namespace {

Measure utility_of(Knob knob, const RunData& run) {
  const ReplaySummary& replay = run.measured.replay;
  const auto is_doubled = [knob](const SweepRow& row) { return row.knob == knob && row.factor == 2; };
  const auto doubled = std::ranges::find_if(replay.sweep, is_doubled);
  if (doubled == replay.sweep.end()) return Measure::none(replay.note.empty() ? kNoTraces : replay.note);
  const bool is_doubtful = std::abs(replay.error()) > kTolerableReplayError;
  return {.value = 100 * ratio(replay.replayed - doubled->step, replay.replayed),
          .detail = fmt::format("{}the unchanged replay is off by {:+.1f}%{}{}",
                                is_doubtful ? "doubtful, since " : "", 100 * replay.error(),
                                replay.note.empty() ? "" : "; ", replay.note)};
}

Metric utility(Knob knob, std::string_view level, std::string_view where) {
  return {
      .info = {.name = fmt::format("scale_{}_bw_utility", level),
               .label = fmt::format("Scale-{} utility", level),
               .unit = "%",
               .better = Better::kHigher,
               .category = "communication",
               .description = fmt::format(
                   "How much shorter a step would be with twice the bandwidth {} nodes, by replay.", where)},
      .finish = [knob](const Partial&, const RunData& run) { return utility_of(knob, run); }};
}

}  // namespace

Metrics utility_metrics() {
  return {utility(Knob::kScaleUpBandwidth, "up", "within"),
          utility(Knob::kScaleOutBandwidth, "out", "between")};
}

}  // namespace lockstep::metrics
