#include "stages/diagnose/cost.h"

#include <algorithm>

namespace lockstep::diagnose {

Nanos cost_of(const Symptom& symptom) {
  const Comparison& rank = *symptom.comparison;
  double own_ns = 0;
  for (const StepComparison& step : symptom.affected) own_ns += step.unscaled_excess_ns();
  if (symptom.affected.empty())
    own_ns = as_double(rank.rank->kernel_time()) * rank.speed.slowdown / (1 + rank.speed.slowdown);

  Nanos traced = rank.rank->row.blame;
  auto waiters = static_cast<double>(rank.others);
  if (rank.held_against_stages) {
    traced += rank.rank->bubble;
    waiters = ((waiters + 1) / static_cast<double>(rank.norm.ranks)) - 1;
  }
  traced = std::min(traced, round_nanos(own_ns * waiters));
  const bool all_wait = rank.rank->traceable && rank.norm.devices == rank.norm.ranks && rank.norm.ranks > 1;
  return all_wait ? traced : std::max(traced, round_nanos(own_ns));
}

}  // namespace lockstep::diagnose
