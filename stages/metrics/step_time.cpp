#include "stages/metrics/step_time.h"

namespace lockstep::metrics {
namespace {

Partial mean_inner_step(const RankData& rank) {
  Nanos total{};
  int steps = 0;
  for (const timeline::Step& step : rank.timeline.steps) {
    if (!step.inner) continue;
    total += step.host.length();
    ++steps;
  }
  return steps == 0 ? Partial::none(kNoSteps) : Partial::of(seconds(total) / steps);
}

}  // namespace

Metric avg_step_time() {
  return {.info = {.name = "avg_step_time",
                   .version = 1,
                   .label = "Step time",
                   .unit = "s",
                   .better = Better::kLower,
                   .category = "model_execution",
                   .description = "Mean length of a step, leaving out the first and last of three or more."},
          .map = mean_inner_step};
}

}  // namespace lockstep::metrics
