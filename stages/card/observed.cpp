#include "stages/card/observed.h"

#include "core/algorithms.h"
#include "core/devices.h"
#include "core/run_metrics.h"
#include "core/text.h"

namespace lockstep::card {
namespace {

void observe_ranks(const RunResult& run, Observed& seen) {
  std::set<TraceRank> present;
  for (const InputRow& input : run.inputs) present.insert(input.rank);
  for (const RankRow& row : run.ranks) present.insert(row.rank);
  present.erase(kNoRank);
  seen.world_size = run.ranks_read > 0 ? run.world_size : 0;

  std::vector<TraceRank> missing;
  for (int32_t rank = 0; rank < seen.world_size && run.ranks_read < seen.world_size; ++rank) {
    if (!present.contains(TraceRank(rank))) missing.emplace_back(rank);
  }
  seen.missing_ranks = RankSet(std::move(missing));
}

// Diagnosis makes up steps for a capture that marks none, and then that capture gives no step time.
void observe_steps(const RunResult& run, Observed& seen) {
  const MetricValue* step_time = metric_named(run, "avg_step_time");
  if (step_time == nullptr || !step_time->value) return;
  if (!run.inputs.empty() && step_time->source != run.inputs.front().source) return;
  std::map<TraceRank, int64_t> steps;
  for (const StepRow& step : run.steps) seen.steps = std::max(seen.steps, ++steps[step.rank]);
}

void observe_hosts(const RunResult& run, Observed& seen) {
  std::map<std::string_view, int32_t> ranks;
  std::set<DeviceIndex> devices;
  for (const RankRow& row : run.ranks) {
    if (!row.host.empty()) seen.ranks_per_host = std::max(seen.ranks_per_host, ++ranks[row.host]);
    devices.insert(row.device);
  }
  seen.hosts = static_cast<int32_t>(ranks.size());
  // Containers on several nodes may share a name, and then their devices' numbers repeat.
  if (devices.size() > 1 && !devices.contains(kNoDevice) && std::ssize(devices) < seen.ranks_per_host) {
    seen.ranks_per_host = static_cast<int32_t>(devices.size());
    seen.hosts = 0;
  }
}

void observe_sources(const RunResult& run, Observed& seen) {
  for (const InputRow& input : run.inputs) {
    const std::string& source = input.source;
    if (source.empty()) continue;  // stored by a version that did not record it
    seen.trace_types.insert(is_one_of(source, {"kineto", "timeline"}) ? "json"
                            : source == "xla"                         ? "json_tpu"
                            : source == "nsight"                      ? "nsys"
                                                                      : source);
  }
}

// Empty if the name does not tell.
std::string_view library_of_kernel(std::string_view name, const Observed& seen) {
  if (contains(name, "mscclpp")) return "mscclpp";
  if (contains(name, "rccl")) return "rccl";
  if (contains(name, "nccl")) return seen.device.starts_with("amd") ? "rccl" : "nccl";
  if (contains_any(name, {"deep_ep", "dpsk::ep"})) return "deepep";
  return seen.trace_types.contains("json_tpu") ? "xla" : "";
}

void observe_libraries(const RunResult& run, Observed& seen) {
  for (const KernelRow& kernel : run.kernels) {
    if (!kernel.communicates) continue;
    const std::string_view library = library_of_kernel(lowercase(kernel.name), seen);
    if (!library.empty()) seen.libraries.emplace(library);
    seen.has_unnamed_library |= library.empty();
  }
  if (seen.trace_types.contains("nccl_log")) seen.libraries.emplace(library_of_kernel("nccl", seen));

  // A job on GPUs declares groups for Gloo whether it uses them or not.
  const std::vector<GroupKey> used = project(run.traffic.calls, &TrafficRow::group);
  const std::set<GroupKey> used_groups(used.begin(), used.end());
  for (const GroupRow& row : run.groups) {
    if (row.group.backend == Backend::kHost && (seen.on_cpus || used_groups.contains(row.key)))
      seen.libraries.emplace("gloo");
  }
}

WorkPhase phase_of(const RunResult& run, const Observed& seen) {
  const auto launches = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(run.kernels,
                               [words](auto& kernel) { return contains_any(lowercase(kernel.name), words); });
  };
  if (launches({"backward", "_bwd", "wgrad", "adam"})) return WorkPhase::kTraining;
  if (seen.trace_types.contains("benchmark") ||
      launches({"paged_att", "pagedatt", "reshape_and_cache", "flashinfer", "vllm", "sglang"}))
    return WorkPhase::kInference;
  return seen.layout.sizes(Dimension::kData).empty() ? WorkPhase::kUnknown : WorkPhase::kTraining;
}

}  // namespace

Observed observe(const RunResult& run) {
  Observed seen;
  seen.device = normal_device(run.device);
  observe_ranks(run, seen);
  observe_steps(run, seen);
  observe_hosts(run, seen);
  observe_sources(run, seen);
  seen.has_kernels = !run.kernels.empty();
  seen.on_cpus = run.device.empty() && !seen.has_kernels && !run.steps.empty();
  observe_libraries(run, seen);
  seen.layout = observe_layout(run);
  seen.phase = phase_of(run, seen);
  return seen;
}

}  // namespace lockstep::card
