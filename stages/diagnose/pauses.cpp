#include "stages/diagnose/pauses.h"

#include <algorithm>
#include <cmath>

#include "core/algorithms.h"

namespace lockstep::diagnose {
namespace {

constexpr double kChancePausers = 0.02;  // false alarms in a role, if pauses strike at random
constexpr size_t kLeastPauses = 2;
constexpr double kPauseSigmas = 8;  // real noise has long tails
// Of a step. A host's own timing is far less steady than a device's.
constexpr double kLeastPauseOnDevice = 0.08;
constexpr double kLeastPauseOnHost = 0.25;
constexpr Nanos kShortestPause = 500us;  // any scheduler causes shorter ones

// Among few ranks, frequent pauses pass for noise. They leave the quietest quarter of the steps alone,
// though, which under normal noise lies within 0.32 sigma.
double shortest_pause_ns(Peers peers, Excess excess, double noise_ns, Nanos typical_step) {
  std::vector<double> deviations;
  for (const Comparison* peer : peers) {
    for (const StepComparison& step : peer->steps) deviations.push_back(std::abs((step.*excess)()));
  }
  const double sigma =
      deviations.empty() ? 0 : std::min(noise_ns, quantile(std::move(deviations), 0.25) / 0.32);
  const double step_ns = as_double(typical_step);
  return std::clamp(kPauseSigmas * sigma,
                    (peers.front()->rank->on_device ? kLeastPauseOnDevice : kLeastPauseOnHost) * step_ns,
                    step_ns / 2);
}

void mark_pauses(Peers peers, const Norm& norm, Nanos typical_step) {
  const double shortest_ns =
      shortest_pause_ns(peers, &StepComparison::excess_ns, norm.work.between_steps_ns, typical_step);
  const double shortest_stall_ns =
      shortest_pause_ns(peers, &StepComparison::stall_excess_ns, norm.stalls.between_steps_ns, typical_step);
  for (Comparison* peer : peers) {
    if (peer->steps.empty()) continue;
    const double usual_ns = median(project(
        peer->steps, [](const StepComparison& step) { return as_double(step.own->duration) / step.scale; }));
    for (StepComparison& step : peer->steps) {
      // The time of a lost call passes for idleness, but does not make the step longer.
      const bool is_longer = (as_double(step.own->duration) / step.scale) - usual_ns > step.excess_ns() / 2;
      const bool is_sure = peer->rank->facts_of(*step.own).intact ||
                           (is_longer && step.excess_ns() > step.work_ns / 4) ||
                           step.excess_ns() - step.idle_excess_ns() > shortest_ns;
      // A slow device is behind by most in its longest steps, which makes them no pauses.
      const double slowness_ns = std::max(0.0, peer->speed.slowdown) * step.compute_ns;
      const bool is_long = step.excess_ns() - slowness_ns > shortest_ns && !step.is_overloaded();
      const bool stalls =
          step.stall_excess_ns() > shortest_stall_ns && 2 * step.excess_ns() > step.stall_excess_ns();
      step.is_pause = is_sure && step.unscaled_excess_ns() > as_double(kShortestPause) && (is_long || stalls);
      step.is_hidden_pause = !step.is_pause && step.extra_silence_ns > shortest_stall_ns;
    }
  }
}

// If pauses strike at random, the ranks with one are to those with none as the mean count is to 1.
void estimate_chance_pauses(Peers peers) {
  std::vector<double> longest;  // of each rank
  std::vector<double> singles;
  for (const Comparison* peer : peers) {
    const std::vector<double> lengths = project(peer->pauses(), &StepComparison::excess_ns);
    longest.push_back(lengths.empty() ? 0 : std::ranges::max(lengths));
    if (peer->count_pauses() == 1) singles.push_back(longest.back());
  }
  std::ranges::sort(longest);
  std::ranges::sort(singles);

  for (Comparison* peer : peers) {
    const std::vector<StepComparison> pauses = peer->pauses();
    // All ranks of a lone stage may pause for one reason, so they do not show what chance does.
    if (pauses.empty() || (peer->in_lone_stage && singles.empty()) || peer->held_against_stages) continue;
    const double comparable_ns = median(project(pauses, &StepComparison::excess_ns)) / 2;
    const auto spared =
        static_cast<double>(std::ranges::lower_bound(longest, comparable_ns) - longest.begin());
    const auto struck_once =
        static_cast<double>(singles.end() - std::ranges::lower_bound(singles, comparable_ns));
    peer->norm.chance_pauses = spared == 0 ? static_cast<double>(peer->count_pauses()) : struck_once / spared;
  }
}

}  // namespace

void find_pauses(Peers peers, Nanos typical_step) {
  mark_pauses(peers, peers.front()->norm, typical_step);
  estimate_chance_pauses(peers);
  if (peers.size() < 2 || peers.front()->held_against_stages) return;
  const std::vector<double> rates = medians_of_others(project(peers, [](const Comparison* peer) {
    return static_cast<double>(peer->pauses().size()) /
           static_cast<double>(std::max<size_t>(1, peer->steps.size()));
  }));
  for (size_t i = 0; i < peers.size(); ++i) peers[i]->norm.pause_rate = rates[i];
}

// The Poisson tail is at most `chance`.
bool pauses_repeatedly(const Comparison& rank) {
  const size_t pauses = rank.count_pauses();
  const auto count = static_cast<double>(pauses);
  const double chance = std::exp((count * std::log(rank.norm.chance_pauses)) - std::lgamma(count + 1));
  return pauses >= kLeastPauses && rank.norm.chance_pauses < count &&
         static_cast<double>(rank.norm.ranks) * chance < kChancePausers;
}

double share_paused(const Comparison& rank) {
  double paused_ns = 0;
  Nanos all{};
  for (const StepComparison& step : rank.steps) {
    if (step.is_pause) paused_ns += step.unscaled_excess_ns();
    all += step.own->duration;
  }
  return paused_ns / as_double(std::max(1ns, all));
}

bool is_run_of_bad_luck(const Comparison& rank, std::span<const StepComparison> stretch) {
  const auto places = static_cast<double>(rank.norm.ranks * rank.steps.size());
  return std::ranges::all_of(stretch, &StepComparison::is_pause) &&
         places * std::pow(rank.norm.pause_rate, stretch.size()) >= kChancePausers;
}

}  // namespace lockstep::diagnose
