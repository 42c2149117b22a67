#include "stages/metrics/communication.h"

#include <algorithm>
#include <optional>

#include "core/algorithms.h"

namespace lockstep::metrics {
namespace {

using timeline::Call;
using timeline::Step;

constexpr std::string_view kNoTiming =
    "the trace has no kernels and no Gloo calls, so nothing times communication; record it with "
    "ProfilerActivity.CUDA";

// What ran on a rank. Without a device, the computation is the host's operators.
struct Activity {
  std::vector<Interval> communication;
  std::vector<Interval> compute;
};

std::optional<Activity> activity_of(const RankData& rank) {
  Activity activity;
  for (const Trace& trace : rank.captures) {
    for (const Event& event : trace.events[Table::kDevice]) {
      const Name& name = trace.name(event);
      if (name.kind != EventKind::kKernel) continue;
      (name.role == Role::kCommunication ? activity.communication : activity.compute).push_back(event.span());
    }
  }
  // Beside NCCL, Gloo only carries control messages.
  if (activity.communication.empty()) {
    for (const Call& call : rank.timeline.calls) {
      if (call.backend == Backend::kHost) activity.communication.push_back(call.span);
    }
  }
  if (activity.communication.empty() && activity.compute.empty()) return std::nullopt;
  if (!rank.timeline.on_device)
    std::ranges::copy(rank.timeline.busy.parts(), std::back_inserter(activity.compute));
  return activity;
}

std::vector<Interval> inner_steps(const RankData& rank) {
  std::vector<Interval> windows;
  for (const Step& step : rank.timeline.steps) {
    if (step.inner) windows.push_back(step.host);
  }
  return windows;
}

Nanos length_within(const IntervalSet& set, std::span<const Interval> windows) {
  Nanos total{};
  for (const Interval window : windows) total += set.length_within(window);
  return total;
}

// For each window, in order of time, the summed lengths of the spans that touch it.
std::vector<Nanos> touching(std::span<const Interval> spans, std::span<const Interval> windows) {
  std::vector<Nanos> sums(windows.size());
  for (const Interval span : spans) {
    auto window = std::ranges::upper_bound(windows, span.begin, {}, &Interval::end);
    for (; window != windows.end() && window->begin < span.end; ++window)
      sums[window - windows.begin()] += span.length();
  }
  return sums;
}

Partial communication_per_step(const RankData& rank) {
  std::optional<Activity> activity = activity_of(rank);
  if (!activity) return Partial::none(kNoTiming);
  const IntervalSet communication(std::move(activity->communication));
  if (rank.timeline.steps.empty()) return Partial::of(seconds(communication.length()));

  Nanos total{};
  for (const std::span<const Step> steps : chunks_by(rank.timeline.steps, &Step::capture)) {
    if (steps.size() > 2) {
      total += length_within(communication, project(steps.subspan(1, steps.size() - 2), &Step::host));
      continue;
    }
    // So short a capture counts whole, since its kernels may well run after its last mark; but a step cannot
    // hold more than its own length.
    const Interval capture = rank.captures[steps.front().capture.index()].header.span;
    total +=
        std::min(communication.length_within(capture), IntervalSet(project(steps, &Step::host)).length());
  }
  return Partial::of(seconds(total) / static_cast<double>(inner_steps(rank).size()));
}

Partial share_of_kernel_time(const RankData& rank) {
  const std::optional<Activity> activity = activity_of(rank);
  if (!activity) return Partial::none(kNoTiming);
  std::vector<Interval> windows = inner_steps(rank);
  if (windows.empty())
    windows = {{rank.captures.front().header.span.begin, rank.captures.back().header.span.end}};

  const std::vector<Nanos> communication = touching(activity->communication, windows);
  std::vector<Nanos> compute = touching(activity->compute, windows);
  if (!rank.timeline.on_device) {
    // Python between the operators is work too, so the host computes whenever it is not blocked.
    const IntervalSet blocked = IntervalSet(activity->communication).without(rank.timeline.busy);
    compute =
        project(windows, [&](Interval window) { return window.length() - blocked.length_within(window); });
  }

  double shares = 0;
  int steps = 0;
  for (size_t i = 0; i < windows.size(); ++i) {
    if (communication[i] + compute[i] == 0ns) continue;
    shares += ratio(communication[i], communication[i] + compute[i]);
    ++steps;
  }
  return steps == 0 ? Partial::none("no kernel ran during the measured steps")
                    : Partial::of(100 * shares / steps);
}

Partial share_overlapped(const RankData& rank) {
  std::optional<Activity> activity = activity_of(rank);
  if (!activity) return Partial::none(kNoTiming);
  const std::vector<Interval> windows = inner_steps(rank);
  if (windows.empty()) return Partial::none(kNoSteps);

  const IntervalSet communication(std::move(activity->communication));
  const Nanos total = length_within(communication, windows);
  if (total == 0ns) return Partial::none("there is no communication during the measured steps");
  const Nanos exposed =
      length_within(communication.without(IntervalSet(std::move(activity->compute))), windows);
  return Partial::of(100 * ratio(total - exposed, total));
}

}  // namespace

Metric total_communication_time() {
  return {
      .info = {.name = "total_communication_time",
               .version = 1,
               .label = "Communication per step",
               .unit = "s",
               .better = Better::kLower,
               .category = "communication",
               .description = "Time in a step during which a rank communicates, waiting included. Without "
                              "step marks, the time in the whole trace."},
      .tables = {Table::kDevice},
      .map = communication_per_step};
}

Metric communication_fraction() {
  return {.info = {.name = "communication_fraction",
                   .version = 1,
                   .label = "Communication share",
                   .unit = "%",
                   .better = Better::kLower,
                   .category = "communication",
                   .description =
                       "Communication's share of a step's summed kernel time; not a share of wall time."},
          .tables = {Table::kDevice},
          .map = share_of_kernel_time};
}

Metric compute_comm_overlap() {
  return {.info = {.name = "compute_comm_overlap",
                   .version = 1,
                   .label = "Overlap",
                   .unit = "%",
                   .better = Better::kHigher,
                   .category = "communication",
                   .description = "Share of communication time during which the rank also computes."},
          .tables = {Table::kDevice},
          .map = share_overlapped};
}

}  // namespace lockstep::metrics
