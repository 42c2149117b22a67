#include "stages/diagnose/peers.h"

#include <cmath>
#include <map>
#include <numbers>

#include "core/algorithms.h"

namespace lockstep::diagnose {
namespace {

constexpr size_t kRanksForSpread = 6;

void compare_steps(std::span<Comparison> role) {
  std::map<StepId, std::vector<std::pair<Comparison*, const StepRow*>>> by_step;
  for (Comparison& member : role) {
    for (const StepRow& step : member.rank->steps) by_step[step.step].emplace_back(&member, &step);
  }
  for (const auto& [id, rows] : by_step) {
    if (rows.size() < 2) continue;
    const auto peers = [&](auto part) {
      return medians_of_others(
          project(rows, [&](const auto& row) { return as_double(std::invoke(part, row.second)); }));
    };
    const std::vector<double> compute = peers(&StepRow::compute);
    const std::vector<double> loading = peers(&StepRow::loading);
    const std::vector<double> idle = peers(&StepRow::idle);
    const std::vector<double> work = peers(&StepRow::own_work);
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i].first->steps.push_back({rows[i].second, compute[i], loading[i], idle[i], work[i]});
    }
  }
}

// From the changes between neighbouring steps, which a lasting fault does not touch.
double step_noise(std::span<const Comparison> role) {
  std::vector<double> changes;
  for (const Comparison& member : role) {
    for (size_t i = 1; i < member.steps.size(); ++i) {
      changes.push_back(std::abs(member.steps[i].excess_ns() - member.steps[i - 1].excess_ns()));
    }
  }
  return changes.empty() ? 0 : 1.4826 * median(std::move(changes)) / std::numbers::sqrt2;
}

// From the faster half alone, so that it holds with up to half of the ranks at fault. The lower half of a
// normal distribution has 0.59 of its robust sigma.
double rank_spread(std::span<const Comparison> role) {
  if (role.size() < kRanksForSpread) return 0;
  std::vector<double> excesses = project(role, &Comparison::excess_ns);
  std::ranges::sort(excesses);
  excesses.resize(excesses.size() / 2);
  return robust_sigma(std::move(excesses)) / 0.59;
}

}  // namespace

std::vector<Comparison> compare_with_peers(std::span<const RankProfile> ranks) {
  std::map<uint64_t, std::vector<Comparison>> roles;
  for (const RankProfile& rank : ranks) {
    if (rank.whole) roles[rank.role].push_back({.rank = &rank});
  }

  std::vector<Comparison> comparisons;
  for (auto& [id, role] : roles) {
    compare_steps(role);
    std::erase_if(role, [](const Comparison& member) { return member.steps.empty(); });
    for (Comparison& member : role) {
      member.excess_ns = median(project(member.steps, &StepComparison::excess_ns));
      member.peer_work_ns = median(project(member.steps, &StepComparison::work_ns));
    }
    const double noise = step_noise(role);
    const double spread = rank_spread(role);
    for (Comparison& member : role) {
      member.role_size = role.size();
      member.step_noise_ns = noise;
      member.rank_spread_ns = spread;
    }
    append(comparisons, std::move(role));
  }
  std::ranges::sort(comparisons, {}, &Comparison::rank);
  return comparisons;
}

}  // namespace lockstep::diagnose
