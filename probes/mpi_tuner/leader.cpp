#include "probes/mpi_tuner/leader.h"

#include <algorithm>

namespace lockstep::probes::mpi_tuner {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr tuner::Budget kBudget{.calls = 1500};
// A rest is counted in calls, and so grows long when they slow down. Short rests keep that to seconds.
constexpr double kSecondsOfRest = 0.05;
// But a change has to last, so the tuner is shown only some of the watches.
constexpr Seconds kBetweenLooks(0.25);
constexpr double kShareOfWatching = 0.005;
constexpr double kLongestRest = 1e6;  // calls

}  // namespace

Leader::Leader(const tuner::CallClass& calls, tuner::Space space)
    : tuner_(std::move(space), tuner::budget_from_environment(kBudget)), report_(calls) {}

Order Leader::decide(std::span<const tuner::Timing> timings, double overhead_seconds) {
  const auto now = std::chrono::steady_clock::now();
  if (order_.round.explores()) tuner_.lose(overhead_seconds);
  if (order_.round.explores() || (!timings.empty() && now - looked_at_ >= kBetweenLooks)) {
    tuner_.take(order_.round, timings, Seconds(now - started_at_).count());
    looked_at_ = now;
  }
  report_.update(tuner_);

  const tuner::Round round = tuner_.plan();
  order_ = {round.explores() ? 0 : rest_after(Seconds(now - ordered_at_).count(), overhead_seconds), round};
  ordered_at_ = now;
  return order_;
}

// Members can only agree on a number of calls, so time is turned into calls at the job's latest pace. A rest
// at most doubles, since that pace may have been a burst's.
uint32_t Leader::rest_after(double period_seconds, double overhead_seconds) const {
  const double calls = order_.rest + order_.round.calls;
  const double wanted_seconds = std::max(kSecondsOfRest, overhead_seconds / kShareOfWatching);
  const double growth = std::min(2.0, wanted_seconds / period_seconds);
  return static_cast<uint32_t>(std::clamp((calls * growth) - order_.round.calls, 0.0, kLongestRest));
}

}  // namespace lockstep::probes::mpi_tuner
