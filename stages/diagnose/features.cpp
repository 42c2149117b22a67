#include "stages/diagnose/features.h"

#include <algorithm>
#include <cmath>

#include "core/algorithms.h"

namespace lockstep::diagnose {
namespace {

// Of the peers' work. It keeps the significance of a noiseless job finite.
constexpr double kLeastNoise = 0.001;
constexpr double kPauseOverFloor = 3;

void describe_steps(const Comparison& rank, RankFeatures& features) {
  const double work_ns = std::max(1.0, rank.peer_work_ns);
  const auto share = [work_ns](double ns) { return static_cast<float>(ns / work_ns); };
  const auto typical = [&](std::span<const StepComparison> steps, auto part) {
    return share(median(project(steps, part)));
  };
  const std::span<const StepComparison> steps = rank.steps;
  const auto count = static_cast<double>(steps.size());

  features.work = share(rank.excess_ns);
  features.compute = typical(steps, &StepComparison::compute_excess_ns);
  features.loading = typical(steps, &StepComparison::loading_excess_ns);
  features.idle = typical(steps, &StepComparison::idle_excess_ns);
  features.late_work = typical(steps.last(kStepsToJudge), &StepComparison::excess_ns);
  features.significance = static_cast<float>(
      rank.excess_ns * std::sqrt(count) / std::max(rank.norm.work.between_steps_ns, kLeastNoise * work_ns));
  features.spread = share(rank.norm.work.between_ranks_ns);
  const auto behind =
      std::ranges::count_if(steps, [](const StepComparison& step) { return step.excess_ns() > 0; });
  features.persistence = static_cast<float>(static_cast<double>(behind) / count);
  // The steps of a rank that is always far behind are all as long as pauses.
  const double floor_ns = kPauseOverFloor * quantile(project(steps, &StepComparison::excess_ns), 0.25);
  const auto pauses = std::ranges::count_if(steps, [&](const StepComparison& step) {
    return step.is_pause ? step.excess_ns() > floor_ns
                         : step.is_hidden_pause && step.extra_silence_ns > floor_ns;
  });
  features.pauses = static_cast<float>(static_cast<double>(pauses) / count);
  features.others_pauses = static_cast<float>(rank.norm.chance_pauses / count);

  std::vector<StepComparison> worst = rank.steps;
  std::ranges::stable_sort(worst, std::greater(), &StepComparison::excess_ns);
  features.peak = share(worst[0].excess_ns());
  features.second_peak = share(worst[1].excess_ns());
  features.peak_compute = share(worst[1].compute_excess_ns());
  features.peak_loading = share(worst[1].loading_excess_ns());
  features.load =
      static_cast<float>(median(project(std::span(worst).first(kStepsToJudge), &StepComparison::extra_load)));
  if (rank.speed.shared == 0)
    features.kernel_slowdown = features.compute - std::clamp(features.load, 0.F, std::abs(features.compute));
}

}  // namespace

std::optional<RankFeatures> features_of(const Comparison& rank, const Survey& survey) {
  if (rank.rank->steps.size() < kStepsToJudge ||
      (rank.steps.size() < kStepsToJudge && rank.speed.shared == 0))
    return std::nullopt;
  RankFeatures features{
      .rank = rank.rank->row.rank,
      .kernel_slowdown = static_cast<float>(rank.speed.slowdown),
      .blame = static_cast<float>(ratio(rank.rank->row.blame, std::max(1ns, survey.traced_time)))};
  if (rank.steps.size() >= kStepsToJudge) describe_steps(rank, features);
  return features;
}

}  // namespace lockstep::diagnose
