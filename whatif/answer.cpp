#include "whatif/answer.h"

#include <fmt/core.h>

#include "core/algorithms.h"
#include "core/text.h"

namespace lockstep::whatif {

Answer answer(const Study& study, Interpretation asked, int threads) {
  const bool changes_nothing = asked.scenario == Scenario();
  const Prediction unchanged = study.predict({}, threads, changes_nothing);
  Answer answer{.measured = study.measured(),
                .replayed = unchanged.step,
                .predicted = changes_nothing ? unchanged : study.predict(asked.scenario, threads, true),
                .changes = std::move(asked.changes),
                .assumptions = study.assumptions(),
                .warnings = std::move(asked.warnings)};
  for (const auto& [knob, factor] : asked.sweep) {
    Scenario scenario = asked.scenario;
    scenario[knob] = factor;
    answer.sweep.push_back({knob, factor, study.predict(scenario, threads).step});
  }

  append(answer.warnings, study.doubts(asked.scenario));
  if (asked.scenario.network.algorithm)
    answer.assumptions.emplace_back(
        "no trace names its algorithm, so the run is taken to have used the fastest that was fitted");
  if (std::abs(answer.error()) > kTolerableReplayError) {
    answer.warnings.push_back(fmt::format(
        "the unchanged replay is off by {:+.1f}%, so do not rely on the prediction. Record three or more "
        "whole steps on every rank.",
        100 * answer.error()));
  }
  if (unchanged.forced > 0) {
    answer.warnings.push_back(fmt::format(
        "{} waited for others in a circle, and began without them; some calls are wrongly matched",
        counted(unchanged.forced, "call")));
  }
  if (const RankSet alone(answer.predicted.without_peers); !alone.empty())
    answer.warnings.push_back(
        fmt::format("rank {} has no peer in its stage, so its own work stays as it was; try --balanced",
                    alone.to_string()));
  return answer;
}

}  // namespace lockstep::whatif
