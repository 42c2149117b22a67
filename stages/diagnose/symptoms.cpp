#include "stages/diagnose/symptoms.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/algorithms.h"
#include "stages/diagnose/cost.h"
#include "stages/diagnose/pauses.h"
#include "stages/diagnose/wording.h"

namespace lockstep::diagnose {
namespace {

using Steps = std::span<const StepComparison>;

constexpr double kLeastExcess = 0.05;  // of the peers' own work, or of their compute
// Healthy devices differ by a few percent, which shows as such only among many.
constexpr double kLeastComputeExcessAmongFew = 0.065;
constexpr double kStepsOfASinglePause = 3;  // that is reported without another
constexpr double kLeastPersistence = 0.8;   // the share of steps in which the rank is behind
constexpr double kLeastCost = 0.02;         // of one rank's traced time
constexpr double kFalseAlarms = 0.002;      // a role, if the noise were normal
constexpr size_t kStepsBeforeOnset = 2;
constexpr double kLeastShared = 0.15;  // of its kernels' time
constexpr double kLeastClearlySlower = 0.7;
constexpr int64_t kLaunchesForAStep = 20;  // as evidence, on a rank that has no steps
constexpr double kLeastCompanionExcess = 0.035;
constexpr double kLeastShareOfCulprit = 0.5;  // of its excess

// How many standard deviations the unluckiest of so many healthy ranks is very unlikely to stray.
double sigmas_among(double ranks) { return std::sqrt(2 * std::log(ranks / kFalseAlarms)); }

double least_slowdown(size_t ranks) {
  return ranks < kRanksForSpread ? kLeastComputeExcessAmongFew : kLeastExcess;
}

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
  const bool computes_longer =
      compute_excess > least_slowdown(norm.ranks) * typical(steps, &StepComparison::compute_ns) &&
      2 * excess > compute_excess;
  const double least_ns = kLeastExcess * typical(steps, &StepComparison::work_ns);
  const bool stalls_longer = typical(steps, &StepComparison::stall_excess_ns) > least_ns;
  const bool is_large =
      computes_longer ? 2 * excess > least_ns : excess > least_ns && 2 * (excess - compute_excess) > least_ns;

  const auto count = static_cast<double>(steps.size());
  const auto stands_out = [&](auto part, Noise noise) {
    const double amount = typical(steps, part);
    const auto behind = std::ranges::count_if(
        steps, [&](const StepComparison& step) { return (step.*part)() > (tries > 1 ? amount / 2 : 0); });
    // A median's standard error is 1.25 sigma / sqrt(n).
    const double sigma = std::max(1.25 * noise.between_steps_ns / std::sqrt(count), noise.between_ranks_ns);
    return static_cast<double>(behind) >= kLeastPersistence * count &&
           amount > sigmas_among(static_cast<double>(norm.ranks * tries)) * sigma;
  };
  return is_large && (stands_out(&StepComparison::excess_ns, norm.work) ||
                      (stalls_longer && stands_out(&StepComparison::stall_excess_ns, norm.stalls)));
}

bool has_slow_kernels(const Comparison& rank) {
  const KernelSpeed& speed = rank.speed;
  const double chance =
      sigmas_among(static_cast<double>(std::max<size_t>(1, rank.norm.devices))) * rank.norm.slowdown_spread;
  return speed.shared >= kLeastShared && speed.clearly_slower >= kLeastClearlySlower &&
         speed.slowdown >
             std::max(least_slowdown(rank.norm.slowdown_spread > 0 ? rank.norm.devices : 0), chance);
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
  const bool began_later = !affected.empty() && begins_later(rank.steps, steps);
  return {&rank, ailment_in(steps), std::move(affected), began_later, confidence};
}

Symptom sporadic(const Comparison& rank, std::vector<StepComparison> pauses) {
  // Without a device, any pause counts as computing.
  const Ailment part = ailment_in(pauses);
  const bool is_telling = part == Ailment::kData || (part == Ailment::kCompute && rank.rank->on_device);
  const Ailment ailment = is_telling ? part : Ailment::kPause;
  const double confidence = confidence_from(rank.count_pauses(), rank.count_pauses());
  const bool began_later =
      rank.rank->facts_of(*pauses.front().own).capture != rank.rank->facts.front().capture;
  return {&rank, ailment, std::move(pauses), began_later, confidence};
}

// Nothing persists, but it is too costly to pass over. The profiler itself disturbs the first and last steps.
std::optional<Symptom> single_pause(const Comparison& rank, const Survey& survey) {
  const std::vector<StepComparison> pauses = rank.pauses();
  if (pauses.empty() || rank.norm.pause_rate > 0) return std::nullopt;
  const StepComparison& longest = *std::ranges::max_element(pauses, {}, &StepComparison::excess_ns);
  if (!rank.rank->facts_of(*longest.own).inner ||
      longest.excess_ns() < kStepsOfASinglePause * as_double(survey.typical_step))
    return std::nullopt;
  Symptom symptom = sporadic(rank, {longest});
  symptom.began_later = false;
  return symptom;
}

std::optional<Symptom> symptom_in_steps(const Comparison& rank) {
  if (rank.steps.size() < kStepsToJudge) return std::nullopt;
  const Steps stretch = worst_stretch(rank.steps);
  std::vector<StepComparison> pauses = rank.pauses();

  const bool always = is_behind_throughout(rank.steps, rank.norm, 1);
  const bool unbroken =
      stretch.size() >= kStepsToJudge && std::ranges::all_of(stretch, &StepComparison::is_pause);
  if (pauses_repeatedly(rank) && share_paused(rank) >= kLeastCost &&
      (!unbroken || stretch.size() != pauses.size())) {
    // A lasting fault near the threshold of a pause crosses it only now and then, but stays close.
    std::vector<StepComparison> between(
        std::ranges::find(rank.steps, pauses.front().own, &StepComparison::own), rank.steps.end());
    std::erase_if(between, std::mem_fn(&StepComparison::is_pause));
    // A late host adds as much to a short step as to a long one.
    const auto delay_of = [](const StepComparison& step) {
      return std::max(step.excess_ns(), step.scale * step.stall_excess_ns());
    };
    const bool recovers = 4 * between.size() >= pauses.size() && !between.empty() &&
                          3 * typical(between, delay_of) < typical(pauses, delay_of);
    const bool stays_behind =
        always && !between.empty() &&
        typical(between, &StepComparison::excess_ns) > kLeastExcess / 2 * rank.peer_work_ns;
    if ((recovers || pauses.size() == 1) && !stays_behind) return sporadic(rank, std::move(pauses));
  }

  // A stretch that is over has to be far worse to count, since real noise also comes in spells.
  const bool still_on =
      !stretch.empty() && rank.steps.data() + rank.steps.size() <= stretch.data() + stretch.size() + 1;
  const bool for_a_time = (still_on || unbroken) && !is_run_of_bad_luck(rank, stretch) &&
                          is_behind_throughout(stretch, rank.norm, rank.steps.size());
  if (for_a_time && (!always || begins_later(rank.steps, stretch))) return lasting(rank, stretch);
  return always ? std::optional(lasting(rank, rank.steps)) : std::nullopt;
}

// Among many small replicas, some ordinary rank is paired with a fast one.
bool is_cleared_by_replicas(const Symptom& symptom) {
  const Comparison& rank = *symptom.comparison;
  return symptom.ailment == Ailment::kCompute && !symptom.began_later && !rank.held_against_stages &&
         2 * symptom.affected.size() > rank.steps.size() && rank.norm.devices > rank.norm.ranks &&
         rank.speed.shared >= kLeastShared && rank.speed.slowdown < kLeastExcess &&
         rank.excess_ns < 2 * kLeastExcess * rank.peer_work_ns;
}

std::optional<Symptom> symptom_in_kernels(const Comparison& rank) {
  const size_t steps =
      rank.rank->steps.empty() ? rank.speed.launches / kLaunchesForAStep : rank.rank->steps.size();
  const bool overloaded =
      2 * std::ranges::count_if(rank.steps, &StepComparison::is_overloaded) > std::ssize(rank.steps);
  if (!has_slow_kernels(rank) || overloaded || steps < kStepsToJudge) return std::nullopt;
  const auto agreeing = static_cast<size_t>(rank.speed.clearly_slower * static_cast<double>(steps));
  return Symptom{
      .comparison = &rank, .ailment = Ailment::kCompute, .confidence = confidence_from(agreeing, steps)};
}

// Routing to experts makes times noisy, but a batch that is always larger by the same share shows in the
// grids.
std::optional<Symptom> symptom_in_batches(const Comparison& rank) {
  if (rank.steps.size() < kStepsToJudge || typical(rank.steps, &StepComparison::compute_excess_ns) <= 0)
    return std::nullopt;
  const double extra = typical(rank.steps, &StepComparison::extra_batch);
  const auto alike = std::ranges::count_if(rank.steps, [extra](const StepComparison& step) {
    return std::abs(step.extra_batch - extra) < extra / 10;
  });
  if (extra < kLeastExcess ||
      static_cast<double>(alike) < kLeastPersistence * static_cast<double>(rank.steps.size()))
    return std::nullopt;
  Symptom symptom = lasting(rank, rank.steps);
  symptom.ailment = Ailment::kOverload;
  return symptom;
}

// A rank with a large batch routes some of it to others, which are then its victims.
void drop_overloaded_experts(std::vector<Symptom>& symptoms) {
  const auto has_larger_batch = [](const Symptom& symptom) {
    return symptom.ailment == Ailment::kOverload && !symptom.affected.empty() &&
           typical(symptom.affected, &StepComparison::extra_batch) > kLeastExcess / 2;
  };
  if (std::ranges::none_of(symptoms, has_larger_batch)) return;
  std::erase_if(symptoms, [&](const Symptom& symptom) {
    return symptom.ailment == Ailment::kOverload && symptom.comparison->rank->program.uses(Op::kAllToAll) &&
           !has_larger_batch(symptom);
  });
}

// The ranks of a host share its faults, and those of a replica its batch. So one that has half as much of
// the same ailment as a culprit there need not stand out from all ranks by itself.
void add_companions(std::span<const Comparison> comparisons, std::vector<Symptom>& symptoms) {
  const auto share_behind = [](Steps steps) {
    return typical(steps, &StepComparison::excess_ns) /
           std::max(1.0, typical(steps, &StepComparison::work_ns));
  };
  std::map<Circle, std::vector<double>> shares;
  std::set<const Comparison*> known;
  for (const Symptom& symptom : symptoms) {
    known.insert(symptom.comparison);
    if (2 * symptom.affected.size() > symptom.comparison->steps.size())
      shares[circle_of(symptom)].push_back(share_behind(symptom.comparison->steps));
  }
  std::map<Circle, double> bars;
  for (const auto& [circle, values] : shares)
    bars[circle] = std::max(kLeastShareOfCulprit * median(values), kLeastCompanionExcess);

  for (const Comparison& rank : comparisons) {
    if (bars.empty() || known.contains(&rank) || rank.steps.size() < kStepsToJudge) continue;
    Symptom symptom = lasting(rank, rank.steps);
    const auto bar = bars.find(circle_of(symptom));
    if (bar == bars.end() || share_behind(rank.steps) < bar->second ||
        static_cast<double>(symptom.affected.size()) <
            kLeastPersistence * static_cast<double>(rank.steps.size()))
      continue;
    symptom.cost = cost_of(symptom);
    symptoms.push_back(std::move(symptom));
  }
}

}  // namespace

Circle circle_of(const Symptom& symptom) {
  const RankRow& row = symptom.comparison->rank->row;
  if (symptom.ailment == Ailment::kOverload) return {"", kNoRank, symptom.ailment};
  return {row.host, row.host.empty() ? row.rank : kNoRank, symptom.ailment};
}

std::vector<Symptom> examine(std::span<const Comparison> comparisons, const Survey& survey) {
  std::vector<Symptom> symptoms;
  for (const Comparison& rank : comparisons) {
    std::optional<Symptom> symptom = symptom_in_steps(rank);
    if (!symptom || is_cleared_by_replicas(*symptom)) symptom = symptom_in_kernels(rank);
    if (!symptom) symptom = symptom_in_batches(rank);
    if (!symptom) symptom = single_pause(rank, survey);
    if (!symptom) continue;
    symptom->cost = cost_of(*symptom);
    symptoms.push_back(std::move(*symptom));
  }
  add_companions(comparisons, symptoms);
  drop_overloaded_experts(symptoms);

  std::map<Circle, Nanos> costs;
  for (const Symptom& symptom : symptoms) costs[circle_of(symptom)] += symptom.cost;
  std::erase_if(symptoms, [&](const Symptom& symptom) {
    return as_double(costs[circle_of(symptom)]) < kLeastCost * as_double(survey.traced_time);
  });
  return symptoms;
}

Symptom substantiate(const Comparison& rank, Ailment ailment) {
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
  symptom.cost = cost_of(symptom);
  return symptom;
}

}  // namespace lockstep::diagnose
