#include "probes/mpi_tuner/leader.h"

#include <algorithm>
#include <mutex>
#include <tuple>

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

struct IdleLeaders {
  std::mutex mutex;
  std::vector<std::unique_ptr<Leader>> leaders;
};

// Never destroyed, since a program may free communicators while it exits.
IdleLeaders& idle() {
  static auto* const leaders = new IdleLeaders;
  return *leaders;
}

auto shape_of(const tuner::CallClass& calls) {
  return std::tie(calls.operation, calls.size_class, calls.ranks, calls.hosts);
}

}  // namespace

Leader::Leader(const tuner::CallClass& calls, tuner::Space space)
    : calls_(calls), tuner_(std::move(space), tuner::budget_from_environment(kBudget)), report_(calls) {}

Order Leader::decide(std::span<const tuner::Timing> timings, double overhead_seconds) {
  const auto now = std::chrono::steady_clock::now();
  if (order_.round.explores()) tuner_.lose(overhead_seconds);
  if (!timings.empty() && (order_.round.explores() || now - looked_at_ >= kBetweenLooks)) {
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

std::unique_ptr<Leader> hire_leader(const tuner::CallClass& calls, tuner::Space space) {
  const std::scoped_lock lock(idle().mutex);
  std::vector<std::unique_ptr<Leader>>& leaders = idle().leaders;
  const auto known = std::ranges::find(leaders, shape_of(calls),
                                       [](const auto& leader) { return shape_of(leader->calls()); });
  if (known == leaders.end()) return std::make_unique<Leader>(calls, std::move(space));
  std::unique_ptr<Leader> leader = std::move(*known);
  leaders.erase(known);
  return leader;
}

void release_leader(std::unique_ptr<Leader> leader) {
  if (!leader) return;
  leader->write_report();
  const std::scoped_lock lock(idle().mutex);
  idle().leaders.push_back(std::move(leader));
}

}  // namespace lockstep::probes::mpi_tuner
