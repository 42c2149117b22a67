#include "core/algorithms.h"
#include "dashboards/charts/charts.h"

namespace lockstep::dashboards {

Json replay_of(const RunResult& run) {
  const ReplaySummary& replay = run.replay;
  const auto sweep_of = [&replay](std::span<const SweepRow> rows) {
    std::vector<SweepRow> points(rows.begin(), rows.end());
    points.push_back({.step = replay.replayed});
    std::ranges::sort(points, {}, &SweepRow::factor);
    return Json{{"knob", name_of(rows.front().knob)}, {"points", project(points, [](const SweepRow& row) {
                                                         return Json{{"factor", row.factor},
                                                                     {"seconds", seconds(row.step)}};
                                                       })}};
  };
  const double error = replay.steps > 0 ? replay.error() : 0;
  return {{"replayed_seconds", seconds(replay.replayed)},
          {"error", error},
          {"is_doubtful", std::abs(error) > kTolerableReplayError},
          {"note", replay.note},
          {"sweeps", project(chunks_by(replay.sweep, &SweepRow::knob), sweep_of)}};
}

}  // namespace lockstep::dashboards
