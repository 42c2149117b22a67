#include "stages/metrics/reasons.h"

#include "core/text.h"

namespace lockstep::metrics {
namespace {

struct ByProfiler {
  std::string_view kineto, xla, nsight, timeline, probe;

  [[nodiscard]] std::string_view of(Profiler profiler) const {
    if (profiler == Profiler::kKineto) return kineto;
    if (profiler == Profiler::kTimeline) return timeline;
    if (profiler == Profiler::kProbe) return probe;
    return profiler == Profiler::kXla ? xla : nsight;
  }
};

constexpr ByProfiler kToMarkSteps{
    "call the profiler's step() once an iteration, with a schedule",
    "wrap each in jax.profiler.StepTraceAnnotation, or name their marks in a --classifier file",
    "wrap each in an NVTX range named `iteration N`, or name their ranges in a --classifier file", "",
    "have the job call the probe's step() once an iteration"};
constexpr ByProfiler kToRecordKernels{"record it with ProfilerActivity.CUDA",
                                      "call block_until_ready() before the profiler stops",
                                      "record it with nsys profile --trace=cuda,nvtx --cuda-graph-trace=node",
                                      "", "a probe sees only communication"};
constexpr ByProfiler kOfCoverage{
    "", "XLA's profiler never does",
    "that takes kernels with grids, and the table TARGET_INFO_GPU or TARGET_INFO_CUDA_DEVICE",
    "an operation timeline never does", "a probe never does"};
constexpr ByProfiler kOfSizes{
    "only calls through PyTorch's process groups have one, from version 2.2 on",
    "XLA's JSON has none on GPUs, nor for a ragged all-to-all, and a fusion may hide its group",
    "only NCCL's NVTX payloads have one; export the report with --include-blobs=true",
    "an operation timeline has none", "a probe gives none where the members' sizes differ"};

std::string_view remedy_for(std::string_view reason, const RunData& run) {
  if (reason == kNoSteps) return kToMarkSteps.of(run.profiler);
  if (reason == kNoCoverage) return kOfCoverage.of(run.profiler);
  return is_one_of(reason, {kNoKernels, kNoDeviceWork, kNoTiming}) ? kToRecordKernels.of(run.profiler) : "";
}

}  // namespace

std::string with_remedy(std::string reason, const RunData& run) {
  if (run.lost_events && is_one_of(reason, {kNoSteps, kNoKernels, kNoDeviceWork, kNoTiming}))
    return "in what could be read, " + reason + "; the run's problems say what is damaged";
  const std::string_view remedy = remedy_for(reason, run);
  return remedy.empty() ? reason : reason.append("; ").append(remedy);
}

std::string_view where_sizes_come_from(Profiler profiler) { return kOfSizes.of(profiler); }

}  // namespace lockstep::metrics
