#include "stages/diagnose/peers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "core/algorithms.h"
#include "stages/diagnose/lone_stages.h"
#include "stages/diagnose/pauses.h"

namespace lockstep::diagnose {
namespace {

using timeline::Load;

constexpr double kLongStep = 1.25;  // times a typical one
constexpr double kLeastExtraLoad = 0.02;
// Not all of the work grows with the batch, and no measure of load counts all that does.
constexpr double kTimePerLoad = 3;
// Stages differ by design, so their kernels count as the same only where grids visibly follow shapes.
constexpr size_t kGridsToCompareStages = 3;
constexpr double kLeastSharedSlowdown = 0.04;

// For each value, the median of the others. The ranks of one host can all be slow together, so where they are
// most of the peers, they are also held against the rest alone.
std::vector<double> yardsticks(std::span<const double> values, const std::vector<bool>& on_main_host) {
  std::vector<double> medians = medians_of_others(values);
  std::vector<double> elsewhere;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!on_main_host[i]) elsewhere.push_back(values[i]);
  }
  if (elsewhere.empty() || 2 * elsewhere.size() >= values.size()) return medians;
  const double rest = median(std::move(elsewhere));
  for (size_t i = 0; i < values.size(); ++i) {
    if (on_main_host[i]) medians[i] = std::min(medians[i], rest);
  }
  return medians;
}

void compare_steps(Peers peers) {
  using Row = std::pair<Comparison*, const StepRow*>;
  const std::string_view main_host = most_common(
      project(peers, [](const Comparison* peer) { return std::string_view(peer->rank->row.host); }));
  std::map<StepId, std::vector<Row>> by_step;
  for (Comparison* peer : peers) {
    for (const StepRow& step : peer->rank->steps) by_step[step.step].emplace_back(peer, &step);
  }

  for (const auto& [id, rows] : by_step) {
    if (rows.size() < 2) continue;
    const std::vector<bool> on_main_host = project(
        rows, [&](const Row& row) { return !main_host.empty() && row.first->rank->row.host == main_host; });
    const auto usual = [&](auto part) {
      return yardsticks(
          project(rows, [&](const Row& row) { return as_double(std::invoke(part, row.second)); }),
          on_main_host);
    };
    const std::vector<double> compute = usual(&StepRow::compute);
    const std::vector<double> loading = usual(&StepRow::loading);
    const std::vector<double> idle = usual(&StepRow::idle);
    const std::vector<double> work = usual(&StepRow::own_work);
    const std::vector<double> silences = project(
        rows, [](const Row& row) { return as_double(row.first->rank->facts_of(*row.second).silence); });
    const std::vector<double> usual_silences = yardsticks(silences, on_main_host);
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i].first->steps.push_back({rows[i].second, 1, compute[i], loading[i], idle[i], work[i]});
      rows[i].first->steps.back().extra_silence_ns = silences[i] - usual_silences[i];
    }

    for (const auto measure : {&Load::blocks, &Load::typical_blocks, &Load::early_blocks,
                               &Load::multiplications, &Load::message_bytes}) {
      const std::vector<double> loads =
          project(rows, [&](const Row& row) { return row.first->rank->facts_of(*row.second).load.*measure; });
      const std::vector<double> usual_loads = yardsticks(loads, on_main_host);
      for (size_t i = 0; i < rows.size(); ++i) {
        if (usual_loads[i] <= 0) continue;
        StepComparison& step = rows[i].first->steps.back();
        const double extra = (loads[i] / usual_loads[i]) - 1;
        step.extra_load = std::max(step.extra_load, extra);
        if (measure == &Load::early_blocks) step.extra_batch = extra;
      }
    }
  }
}

void scale_long_steps(Comparison& rank) {
  const double ordinary_ns = std::max(1.0, kLongStep * median(project(rank.steps, &StepComparison::work_ns)));
  for (StepComparison& step : rank.steps) {
    step.scale = std::max(1.0, step.work_ns / ordinary_ns);
    for (double* time :
         {&step.compute_ns, &step.loading_ns, &step.idle_ns, &step.work_ns, &step.extra_silence_ns})
      *time /= step.scale;
  }
}

// From the changes between neighbouring steps, which a lasting fault does not touch.
double step_noise(Peers peers, Excess excess) {
  std::vector<double> changes;
  for (const Comparison* peer : peers) {
    for (size_t i = 1; i < peer->steps.size(); ++i)
      changes.push_back(std::abs((peer->steps[i].*excess)() - (peer->steps[i - 1].*excess)()));
  }
  return changes.empty() ? 0 : 1.4826 * median(std::move(changes)) / std::numbers::sqrt2;
}

// From the lower half alone, so that it holds with up to half of the ranks at fault. The lower half of a
// normal distribution has 0.59 of its robust sigma.
double spread_of(std::vector<double> values) {
  if (values.size() < kRanksForSpread) return 0;
  std::ranges::sort(values);
  values.resize(values.size() / 2);
  return robust_sigma(std::move(values)) / 0.59;
}

Noise noise_of(Peers peers, Excess excess) {
  std::vector<double> typical;
  for (const Comparison* peer : peers) {
    if (!peer->steps.empty()) typical.push_back(median(project(peer->steps, excess)));
  }
  return {step_noise(peers, excess), spread_of(std::move(typical))};
}

void compare_work(Peers peers, const LoneStages& lone_stages, Nanos typical_step) {
  compare_steps(peers);
  lone_stages.hold_against_others(peers);
  for (Comparison* peer : peers) {
    if (peer->steps.empty()) continue;
    scale_long_steps(*peer);
    peer->excess_ns = median(project(peer->steps, &StepComparison::excess_ns));
    peer->peer_work_ns = median(project(peer->steps, &StepComparison::work_ns));
  }
  const Noise work = noise_of(peers, &StepComparison::excess_ns);
  const Noise stalls = noise_of(peers, &StepComparison::stall_excess_ns);
  for (Comparison* peer : peers)
    std::tie(peer->norm.ranks, peer->norm.work, peer->norm.stalls) = std::tuple(peers.size(), work, stalls);
  find_pauses(peers, typical_step);
}

void compare_speed(Peers peers, size_t least_grids) {
  const std::vector<KernelSpeed> speeds = compare_kernels(project(peers, &Comparison::rank));
  const double spread = spread_of(project(speeds, &KernelSpeed::slowdown));
  for (size_t i = 0; i < peers.size(); ++i) {
    if (speeds[i].grids >= least_grids) peers[i]->speed = speeds[i];
    peers[i]->norm.devices = peers.size();
    peers[i]->norm.slowdown_spread = spread;
  }
}

// For the ranks of lone stages, if it shows more than their peers do.
void compare_speed_across_stages(std::span<Comparison> comparisons, const LoneStages& lone_stages) {
  std::vector<Comparison*> staged;
  for (Comparison& rank : comparisons) {
    if (rank.rank->row.stage >= 0) staged.push_back(&rank);
  }
  if (std::ranges::none_of(staged, [&](const Comparison* rank) { return lone_stages.contains(*rank->rank); }))
    return;
  const std::vector<KernelSpeed> speeds = compare_kernels(project(staged, &Comparison::rank));
  for (size_t i = 0; i < staged.size(); ++i) {
    Comparison& rank = *staged[i];
    const bool shows_more =
        rank.norm.devices == 1 || speeds[i].slowdown > rank.speed.slowdown + kLeastSharedSlowdown;
    if (!lone_stages.contains(*rank.rank) || speeds[i].grids < kGridsToCompareStages || !shows_more) continue;
    rank.speed = speeds[i];
    rank.norm.devices = staged.size();
    rank.held_against_stages = true;
  }
}

}  // namespace

bool StepComparison::is_overloaded() const {
  return extra_load >= kLeastExtraLoad && 2 * compute_excess_ns() > excess_ns() &&
         kTimePerLoad * extra_load * compute_ns >= compute_excess_ns();
}

std::vector<StepComparison> Comparison::pauses() const {
  std::vector<StepComparison> found;
  std::ranges::copy_if(steps, std::back_inserter(found), &StepComparison::is_pause);
  return found;
}

size_t Comparison::count_pauses() const {
  const auto seen = std::ranges::count_if(steps, &StepComparison::is_pause);
  return seen == 0 ? 0 : seen + std::ranges::count_if(steps, &StepComparison::is_hidden_pause);
}

std::vector<Comparison> compare_with_peers(const Survey& survey, const Roster& roster) {
  std::vector<Comparison> comparisons;
  for (const RankProfile& rank : survey.ranks) {
    if (rank.whole) comparisons.push_back({.rank = &rank, .others = survey.ranks.size() - 1});
  }
  std::map<uint64_t, std::vector<Comparison*>> roles;
  for (Comparison& rank : comparisons) roles[rank.rank->role].push_back(&rank);

  const LoneStages lone_stages(survey);
  for (auto& [role, peers] : roles) {
    // Replicas have their own requests, so they share only the speed of their kernels.
    const auto replica_of = [](const Comparison* peer) { return peer->rank->replica; };
    std::ranges::stable_sort(peers, {}, replica_of);
    const auto replicas = chunks_by(peers, replica_of);
    compare_speed(peers, replicas.size() > 1 ? 0 : 1);
    for (const Peers replica : replicas) compare_work(replica, lone_stages, survey.typical_step);
  }
  if (roster.size() == roster.world_size) compare_speed_across_stages(comparisons, lone_stages);
  return comparisons;
}

}  // namespace lockstep::diagnose
