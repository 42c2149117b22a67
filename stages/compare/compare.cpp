#include "stages/compare/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/algorithms.h"
#include "core/run_metrics.h"
#include "core/text.h"
#include "stages/compare/summary.h"
#include "stages/metrics/run_data.h"

namespace lockstep::compare {
namespace {

constexpr size_t kKernelsListed = 10;

using Figures = std::map<std::string, std::optional<double>>;

class Pair {
 public:
  Pair(const RunResult& a, const RunResult& b) : a_(a), b_(b) {}

  [[nodiscard]] Change metric(std::string_view name, std::string_view label,
                              std::string_view unit = "s") const {
    return {std::string(label), std::string(unit), metric_value(a_, name), metric_value(b_, name)};
  }

  // The figures that `of_run` gives for either run, the largest change first. What a run lacks is 0 there.
  [[nodiscard]] std::vector<Change> changes(std::string_view unit,
                                            Figures (*of_run)(const RunResult&)) const {
    Figures in_a = of_run(a_);
    Figures in_b = of_run(b_);
    for (const auto& [name, value] : in_b) in_a.try_emplace(name, 0);
    std::vector<Change> all = project(in_a, [&](const auto& entry) {
      return Change{entry.first, std::string(unit), entry.second,
                    in_b.try_emplace(entry.first, 0).first->second};
    });
    std::ranges::stable_sort(all, std::greater(),
                             [](const Change& one) { return std::abs(one.delta().value_or(0)); });
    return all;
  }

 private:
  const RunResult& a_;
  const RunResult& b_;
};

Change sum_of(std::string name, std::span<const Change> changes) {
  Change sum{std::move(name), changes.front().unit, 0, 0};
  for (const Change& one : changes)
    sum = {sum.name, sum.unit, *sum.a + one.a.value_or(0), *sum.b + one.b.value_or(0)};
  return sum;
}

// Whether its parts are those of a step, and not of a whole capture.
bool has_steps(const RunResult& run) {
  const MetricValue* step = metric_named(run, "avg_step_time");
  const MetricValue* wall = metric_named(run, "step_wall_time");
  return step != nullptr && step->value && (wall == nullptr || wall->source == step->source);
}

// In either run. Then the marks do not say which run is faster.
bool marks_only_launch(const Change& marks, const Change& wall) {
  return wall.a > metrics::kLaunchOnlyFactor * marks.a.value_or(0) ||
         wall.b > metrics::kLaunchOnlyFactor * marks.b.value_or(0);
}

std::vector<Change> parts_of(const Pair& runs, const Change& step) {
  std::vector<Change> communication{runs.metric("step_transfer_time", kTransferPart),
                                    runs.metric("step_wait_time", "exposed wait"),
                                    runs.metric("step_unsplit_time", "unsplit communication")};
  if (!communication[0].delta() || !communication[1].delta())
    communication = {sum_of(std::string(kCommunicationPart), communication)};
  if (communication.size() > 1 && communication.back().a == 0.0 && communication.back().b == 0.0)
    communication.pop_back();

  std::vector<Change> parts{runs.metric("step_compute_time", "compute")};
  append(parts, std::move(communication));
  append(parts, {runs.metric("step_copy_time", "copies"), runs.metric("step_idle_time", "idle")});
  // The parts follow the device, and a step's mark the host.
  const Change wall = sum_of("", parts);
  const Change lead{"host marks minus device work", "s", step.a.value_or(0) - wall.a.value_or(0),
                    step.b.value_or(0) - wall.b.value_or(0)};
  if (std::max(std::abs(*lead.a), std::abs(*lead.b)) >= seconds(1ns)) parts.push_back(lead);
  return parts;
}

Figures kernel_times(const RunResult& run) {
  Figures times;
  for (const KernelRow& kernel : run.kernels)
    times[kernel.name] = seconds(kernel.measured) / static_cast<double>(run.measured_steps);
  return times;
}

// Each message counts once, where it is sent.
Figures traffic_bytes(const RunResult& run) {
  Figures bytes;
  for (const TrafficRow& row : run.traffic.calls) {
    if (row.op == Op::kRecv || row.calls == 0) continue;
    std::optional<double>& sum = bytes[fmt::format("{} {}", name_of(row.dimension), name_of(row.op))];
    if (row.least_size != kUnknownSize)
      sum =
          sum.value_or(0) + (static_cast<double>(row.bytes.value) / static_cast<double>(run.traffic.samples));
  }
  return bytes;
}

void compare_traffic(const Pair& runs, Difference& difference) {
  difference.traffic = runs.changes("B", traffic_bytes);
  if (difference.traffic.empty()) return;
  Change& all = difference.all_traffic = sum_of("all", difference.traffic);
  for (const auto side : {&Change::a, &Change::b}) {
    if (std::ranges::any_of(difference.traffic, [side](const Change& kind) { return !(kind.*side); }))
      all.*side = std::nullopt;
  }
  const auto exposed = std::ranges::find_if(difference.parts, [](const Change& part) {
    return is_one_of(part.name, {kTransferPart, kCommunicationPart});
  });
  if (all.delta() && all.a > 0.0)
    difference.traffic_effect = exposed->a.value_or(0) * all.delta().value_or(0) / all.a.value_or(1);
}

std::vector<CardChange> card_changes(const Card& a, const Card& b) {
  std::map<std::string, CardChange> by_key;
  for (const auto& [card, side] : {std::pair(&a, &CardChange::a), std::pair(&b, &CardChange::b)}) {
    for (const CardField& field : card->fields) {
      std::optional<std::string>& value =
          by_key.try_emplace(lowercase(field.key), CardChange{field.key}).first->second.*side;
      if (!value) value = field.value;
    }
  }
  std::erase_if(by_key, [](const auto& entry) { return entry.second.a == entry.second.b; });
  return project(by_key, [](const auto& entry) { return entry.second; });
}

}  // namespace

Difference compare_runs(const RunResult& a, const RunResult& b) {
  const Pair runs(a, b);
  Difference difference{.name_a = a.name,
                        .name_b = b.name,
                        .step = runs.metric("avg_step_time", "step"),
                        .all_traffic = {"all", "B"},
                        .card = card_changes(a.card, b.card)};
  const Change wall = runs.metric("step_wall_time", "step with its work");
  if (!has_steps(a) && !has_steps(b)) difference.step = runs.metric("step_wall_time", "capture");
  if (has_steps(a) && has_steps(b) && marks_only_launch(difference.step, wall)) difference.step = wall;

  if (has_steps(a) == has_steps(b) && wall.delta()) {
    difference.parts = parts_of(runs, difference.step);
    difference.idle = {
        runs.metric("idle_loader_time", "in the loader"), runs.metric("idle_host_time", "before the launch"),
        runs.metric("idle_queue_time", "after the launch"), runs.metric("idle_other_time", "unknown")};
    difference.kernels = runs.changes("s", kernel_times);
    std::erase_if(difference.kernels, [](const Change& kernel) { return kernel.delta() == 0.0; });
    if (difference.kernels.size() > kKernelsListed + 1) {
      difference.kernels[kKernelsListed] =
          sum_of("the other listed kernels", std::span(difference.kernels).subspan(kKernelsListed));
      difference.kernels.resize(kKernelsListed + 1);
    }
    if (a.traffic.per_step == b.traffic.per_step) compare_traffic(runs, difference);
  }

  for (const MetricValue& metric : a.metrics) {
    if (starts_with_any(metric.name, {"step_", "idle_", "collective_vol_"}) ||
        metric.name.ends_with("step_time"))
      continue;
    if (Change change = runs.metric(metric.name, metric.name, metric.unit); change.delta())
      difference.metrics.push_back(std::move(change));
  }
  difference.summary = summarize(difference, a, b);
  return difference;
}

}  // namespace lockstep::compare
