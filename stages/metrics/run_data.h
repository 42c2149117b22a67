#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/results.h"
#include "core/roster.h"
#include "core/serving.h"
#include "core/trace.h"
#include "core/workload.h"

namespace lockstep::metrics {

constexpr double kLaunchOnlyFactor = 1.1;
constexpr std::string_view kLogSource = "nccl_log";

// What one capture of a run gives. Only the root has it.
struct Measurements {
  std::vector<MetricValue> metrics;  // in the order of the registry
  std::vector<RankMetric> rank_metrics;
  std::vector<KernelRow> kernels;
  int64_t measured_steps = 0;
  Traffic traffic;
  ReplaySummary replay;
};

// The mean times of a serving engine's steps, from its own marks.
struct EngineTimes {
  bool marked = false;            // the traces have such marks
  bool phases_stated = false;     // otherwise prefill is told from decode by its length
  std::optional<double> step;     // s
  std::optional<double> prefill;  // s, of a series of prefill steps
  std::optional<double> decode;   // s
};

// What a metric sees of the whole run when it finishes.
struct RunData {
  const Roster& roster;
  const Workload& workload;
  const std::optional<ServingResult>& serving;
  std::string_view device;  // as the traces name it

  Profiler profiler = Profiler::kKineto;
  std::vector<GroupRow> groups;      // in order of key
  bool times_communication = false;  // on some rank
  bool lost_events = false;          // some trace is damaged
  Nanos uncounted_time{};            // in kernels whose FLOPs the compiler cannot see
  Nanos kernel_time{};               // of all kernels, listed or not
  std::vector<Nanos> step_times;     // of every rank's inner steps, in order of length
  Nanos step_work{};                 // the mean of those steps' time on the device
  EngineTimes engine;
  Measurements measured;  // with the metrics that come earlier

  // Whether the steps' work outlasts their marks so far that the host cannot have waited for the device.
  [[nodiscard]] bool marks_only_launch() const {
    return seconds(step_work) > kLaunchOnlyFactor * value_of("avg_step_time").value_or(0);
  }
  [[nodiscard]] std::optional<double> value_of(std::string_view metric) const {
    const auto found = std::ranges::find(measured.metrics, metric, &MetricValue::name);
    return found == measured.metrics.end() ? std::nullopt : found->value;
  }
};

}  // namespace lockstep::metrics
