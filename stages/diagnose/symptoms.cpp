#include "stages/diagnose/symptoms.h"

#include <algorithm>
#include <cmath>

#include "core/algorithms.h"
#include "stages/diagnose/wording.h"

namespace lockstep::diagnose {
namespace {

using Steps = std::span<const StepComparison>;

constexpr double kLeastExcess = 0.05;      // of the peers' own work, or of their compute
constexpr double kLeastPersistence = 0.8;  // the share of steps in which the rank is behind
constexpr double kLeastCost = 0.02;        // of one rank's traced time
constexpr double kFalseAlarms = 0.002;     // a role, if the noise were normal
constexpr double kChancePausers = 0.02;    // the same, if pauses strike at random
constexpr size_t kLeastPauses = 2;
constexpr size_t kStepsBeforeOnset = 2;
constexpr double kLeastShared = 0.3;  // of its kernels' time
constexpr double kLeastClearlySlower = 0.7;

double typical(Steps steps, auto part) { return median(project(steps, part)); }

std::vector<StepComparison> steps_above(Steps steps, double excess_ns) {
  std::vector<StepComparison> above;
  std::ranges::copy_if(steps, std::back_inserter(above),
                       [&](const StepComparison& step) { return step.excess_ns() > excess_ns; });
  return above;
}

// The stretch in which the excess stays nearest its upper level, by Kadane's algorithm. Each step's vote is
// capped, so that one long pause cannot carry its neighbours.
Steps worst_stretch(Steps steps) {
  std::vector<double> excesses = project(steps, &StepComparison::excess_ns);
  std::ranges::sort(excesses, std::greater());
  const double half = std::max(0.0, excesses[std::min(kStepsToJudge, excesses.size()) - 1] / 2);

  Steps best;
  double best_sum = 0;
  double sum = 0;
  for (size_t begin = 0, i = 0; i < steps.size(); ++i) {
    sum += std::clamp(steps[i].excess_ns() - half, -half, half);
    if (sum <= 0) std::tie(sum, begin) = std::pair(0.0, i + 1);
    if (sum > best_sum) std::tie(best_sum, best) = std::pair(sum, steps.subspan(begin, i + 1 - begin));
  }
  return best;
}

// `tries` is how many stretches this one was picked from.
bool is_behind_throughout(Steps steps, const Norm& norm, size_t tries) {
  if (steps.size() < kStepsToJudge) return false;
  const double excess = typical(steps, &StepComparison::excess_ns);
  const double compute_excess = typical(steps, &StepComparison::compute_excess_ns);
  // Where the device is often idle, slow kernels are a smaller part of the whole.
  const bool computes_longer = compute_excess > kLeastExcess * typical(steps, &StepComparison::compute_ns) &&
                               2 * excess > compute_excess;
  const bool is_large =
      excess > (computes_longer ? 0.5 : 1) * kLeastExcess * typical(steps, &StepComparison::work_ns);

  // A median's standard error is 1.25 sigma / sqrt(n).
  const auto count = static_cast<double>(steps.size());
  const double noise = std::max(1.25 * norm.step_noise_ns / std::sqrt(count), norm.rank_spread_ns);
  const bool persists =
      static_cast<double>(steps_above(steps, tries > 1 ? excess / 2 : 0).size()) >= kLeastPersistence * count;
  return is_large && persists && excess > sigmas_among(static_cast<double>(norm.ranks * tries)) * noise;
}

bool has_slow_kernels(const Comparison& rank) {
  const KernelSpeed& speed = rank.speed;
  const double chance =
      sigmas_among(static_cast<double>(std::max<size_t>(1, rank.norm.devices))) * rank.norm.slowdown_spread;
  return speed.shared >= kLeastShared && speed.clearly_slower >= kLeastClearlySlower &&
         speed.slowdown > std::max(kLeastExcess, chance);
}

// Whether it has more pauses than chance would give any rank of its role. The Poisson tail is at most this.
bool pauses_repeatedly(const Comparison& rank, size_t pauses) {
  const auto count = static_cast<double>(pauses);
  const double chance = std::exp((count * std::log(rank.norm.chance_pauses)) - std::lgamma(count + 1));
  return pauses >= kLeastPauses && rank.norm.chance_pauses < count &&
         static_cast<double>(rank.norm.ranks) * chance < kChancePausers;
}

// The part of the work with the largest excess.
Ailment ailment_in(Steps steps) {
  const double compute = typical(steps, &StepComparison::compute_excess_ns);
  const double loading = typical(steps, &StepComparison::loading_excess_ns);
  const double idle = typical(steps, &StepComparison::idle_excess_ns);
  if (compute < std::max(loading, idle)) return loading > idle ? Ailment::kData : Ailment::kHost;
  return 2 * std::ranges::count_if(steps, &StepComparison::is_overloaded) > std::ssize(steps)
             ? Ailment::kOverload
             : Ailment::kCompute;
}

// Whether the steps before `stretch` show that the rank was in order then.
bool begins_later(Steps all, Steps stretch) {
  const Steps before = all.first(stretch.data() - all.data());
  return before.size() >= kStepsBeforeOnset &&
         3 * typical(before, &StepComparison::excess_ns) < typical(stretch, &StepComparison::excess_ns);
}

Symptom lasting(const Comparison& rank, Steps steps) {
  std::vector<StepComparison> affected = steps_above(steps, 0);
  const double confidence = confidence_from(affected.size(), steps.size());
  return {&rank, ailment_in(steps), std::move(affected), begins_later(rank.steps, steps), confidence};
}

Symptom sporadic(const Comparison& rank, std::vector<StepComparison> pauses) {
  const Ailment ailment = ailment_in(pauses) == Ailment::kData ? Ailment::kData : Ailment::kPause;
  const double confidence = confidence_from(pauses.size(), pauses.size());
  const bool began_later =
      rank.rank->facts_of(*pauses.front().own).capture != rank.rank->facts.front().capture;
  return {&rank, ailment, std::move(pauses), began_later, confidence};
}

std::optional<Symptom> symptom_in_steps(const Comparison& rank) {
  if (rank.steps.size() < kStepsToJudge) return std::nullopt;
  const Steps stretch = worst_stretch(rank.steps);
  std::vector<StepComparison> pauses = rank.pauses();

  const bool unbroken =
      stretch.size() >= kStepsToJudge && std::ranges::all_of(stretch, &StepComparison::is_pause);
  if (pauses_repeatedly(rank, pauses.size()) && !(unbroken && stretch.size() == pauses.size())) {
    // A lasting fault near the threshold of a pause crosses it only now and then, but stays close.
    std::vector<StepComparison> between(
        std::ranges::find(rank.steps, pauses.front().own, &StepComparison::own), rank.steps.end());
    std::erase_if(between, std::mem_fn(&StepComparison::is_pause));
    const bool recovers =
        4 * between.size() >= pauses.size() && !between.empty() &&
        3 * typical(between, &StepComparison::excess_ns) < typical(pauses, &StepComparison::excess_ns);
    if (recovers) return sporadic(rank, std::move(pauses));
  }

  const bool always = is_behind_throughout(rank.steps, rank.norm, 1);
  // A stretch that is over has to be far worse to count, since real noise also comes in spells.
  const bool still_on =
      !stretch.empty() && rank.steps.data() + rank.steps.size() <= stretch.data() + stretch.size() + 1;
  const bool for_a_time =
      (still_on || unbroken) && is_behind_throughout(stretch, rank.norm, rank.steps.size());
  if (for_a_time && (!always || begins_later(rank.steps, stretch))) return lasting(rank, stretch);
  return always ? std::optional(lasting(rank, rank.steps)) : std::nullopt;
}

// The waiting that was traced back to it. Where waits cannot be traced, it has at least lost its own time.
Nanos cost_of(const Symptom& symptom, const Roster& roster) {
  const Comparison& rank = *symptom.comparison;
  if (rank.rank->traceable && roster.replica_size == 0 && rank.norm.ranks > 1) return rank.rank->row.blame;
  double own_ns = 0;
  for (const StepComparison& step : symptom.affected) own_ns += step.excess_ns();
  if (symptom.affected.empty()) {
    for (const timeline::KernelKind& kind : rank.rank->kernels)
      own_ns += as_double(kind.total) * rank.speed.slowdown / (1 + rank.speed.slowdown);
  }
  return std::max(rank.rank->row.blame, round_nanos(own_ns));
}

}  // namespace

double sigmas_among(double ranks) { return std::sqrt(2 * std::log(ranks / kFalseAlarms)); }

std::optional<Symptom> examine(const Comparison& rank, const Survey& survey, const Roster& roster) {
  std::optional<Symptom> symptom = symptom_in_steps(rank);
  const bool overloaded =
      2 * std::ranges::count_if(rank.steps, &StepComparison::is_overloaded) > std::ssize(rank.steps);
  if (!symptom && has_slow_kernels(rank) && !overloaded && rank.rank->steps.size() >= kStepsToJudge) {
    const size_t steps = rank.rank->steps.size();
    symptom = {.comparison = &rank,
               .ailment = Ailment::kCompute,
               .confidence = confidence_from(
                   static_cast<size_t>(rank.speed.clearly_slower * static_cast<double>(steps)), steps)};
  }
  if (!symptom) return std::nullopt;
  symptom->cost = cost_of(*symptom, roster);
  return as_double(symptom->cost) >= kLeastCost * as_double(survey.traced_time) ? symptom : std::nullopt;
}

Symptom substantiate(const Comparison& rank, Ailment ailment, const Roster& roster) {
  Symptom symptom{.comparison = &rank};
  if (std::vector<StepComparison> pauses = rank.pauses(); ailment == Ailment::kPause && !pauses.empty()) {
    symptom = sporadic(rank, std::move(pauses));
  } else if (!rank.steps.empty() && (ailment != Ailment::kCompute || !has_slow_kernels(rank) ||
                                     rank.excess_ns > kLeastExcess * rank.peer_work_ns)) {
    const Steps stretch = worst_stretch(rank.steps);
    symptom =
        lasting(rank, !stretch.empty() && begins_later(rank.steps, stretch) ? stretch : Steps(rank.steps));
  }
  symptom.ailment = ailment;
  symptom.cost = cost_of(symptom, roster);
  return symptom;
}

}  // namespace lockstep::diagnose
