#include "stages/diagnose/peers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "core/algorithms.h"

namespace lockstep::diagnose {
namespace {

using Peers = std::span<Comparison* const>;
using Excess = double (StepComparison::*)() const;
using timeline::Load;

constexpr size_t kRanksForSpread = 12;
constexpr double kLongStep = 1.25;  // times a typical one
constexpr double kLeastExtraLoad = 0.02;
// Not all of the work grows with the batch, and no measure of load counts all that does.
constexpr double kTimePerLoad = 3;
constexpr double kPauseSigmas = 8;  // real noise has long tails
// Of a step. A host's own timing is far less steady than a device's.
constexpr double kLeastPauseOnDevice = 0.08;
constexpr double kLeastPauseOnHost = 0.25;
constexpr Nanos kShortestPause = 500us;  // any scheduler causes shorter ones
// Stages differ by design, so their kernels count as the same only where grids visibly follow shapes.
constexpr size_t kGridsToCompareStages = 3;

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

    for (const auto measure : {&Load::blocks, &Load::multiplications, &Load::message_bytes}) {
      const std::vector<double> loads =
          project(rows, [&](const Row& row) { return row.first->rank->facts_of(*row.second).load.*measure; });
      const std::vector<double> usual_loads = yardsticks(loads, on_main_host);
      for (size_t i = 0; i < rows.size(); ++i) {
        double& extra = rows[i].first->steps.back().extra_load;
        if (usual_loads[i] > 0) extra = std::max(extra, (loads[i] / usual_loads[i]) - 1);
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

void find_pauses(Peers peers, const Norm& norm, Nanos typical_step) {
  const double shortest_ns =
      shortest_pause_ns(peers, &StepComparison::excess_ns, norm.work.between_steps_ns, typical_step);
  const double shortest_stall_ns =
      shortest_pause_ns(peers, &StepComparison::stall_excess_ns, norm.stalls.between_steps_ns, typical_step);
  for (Comparison* peer : peers) {
    for (StepComparison& step : peer->steps) {
      // The time of a lost call passes for idleness.
      const bool is_sure = peer->rank->facts_of(*step.own).intact || step.excess_ns() > step.work_ns / 4 ||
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
    if (pauses.empty()) continue;
    const double comparable_ns = median(project(pauses, &StepComparison::excess_ns)) / 2;
    const auto spared =
        static_cast<double>(std::ranges::lower_bound(longest, comparable_ns) - longest.begin());
    const auto struck_once =
        static_cast<double>(singles.end() - std::ranges::lower_bound(singles, comparable_ns));
    peer->norm.chance_pauses = spared == 0 ? static_cast<double>(peer->count_pauses()) : struck_once / spared;
  }
}

void compare_work(Peers peers, Nanos typical_step) {
  compare_steps(peers);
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
  find_pauses(peers, peers.front()->norm, typical_step);
  estimate_chance_pauses(peers);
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
    if (rank.whole) comparisons.push_back({.rank = &rank});
  }
  std::map<uint64_t, std::vector<Comparison*>> roles;
  for (Comparison& rank : comparisons) roles[rank.rank->role].push_back(&rank);

  std::vector<Comparison*> lone_stages;
  for (auto& [role, peers] : roles) {
    // Replicas have their own requests, so they share only the speed of their kernels.
    const auto replica_of = [](const Comparison* peer) { return peer->rank->replica; };
    std::ranges::stable_sort(peers, {}, replica_of);
    const auto replicas = chunks_by(peers, replica_of);
    compare_speed(peers, replicas.size() > 1 ? 0 : 1);
    for (const Peers replica : replicas) compare_work(replica, survey.typical_step);
    if (peers.size() == 1 && peers.front()->rank->row.stage >= 0) lone_stages.push_back(peers.front());
  }
  if (roster.size() == roster.world_size) compare_speed(lone_stages, kGridsToCompareStages);
  return comparisons;
}

}  // namespace lockstep::diagnose
