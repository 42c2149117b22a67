#include "pipeline/measure.h"

#include <fmt/core.h>

#include <mutex>

#include "core/algorithms.h"
#include "pipeline/load_rank.h"
#include "pipeline/rank_programs.h"
#include "stages/card/vocabulary.h"
#include "stages/metrics/meter.h"
#include "stages/metrics/reasons.h"
#include "whatif/summary.h"

namespace lockstep::pipeline {
namespace {

// Collective.
std::pair<AlignedRanks, metrics::Measurements> measure_capture(const Team& team, const Manifest& capture,
                                                               const ShardCache& cache,
                                                               const schedulers::ProgressObserver& observer,
                                                               const std::optional<ReplaySummary>& replay,
                                                               metrics::RunData run) {
  std::vector<timeline::Timeline> timelines;
  metrics::Meter meter;
  const std::optional<whatif::Sampling> sampling =
      replay ? std::nullopt : whatif::sampling_for(capture.roster);
  RankPrograms by_rank;
  std::mutex mutex;
  const auto measure_rank = [&](size_t i) {
    const std::vector<Trace> traces = load_rank(capture.ranks[i], capture.roster, cache);
    timeline::Timeline timeline = timeline::build_timeline(capture.ranks[i].rank, traces);
    meter.read_events({traces, timeline});
    std::vector<whatif::Program> programs;
    if (sampling) programs = whatif::build_programs(traces, timeline, *sampling);
    const std::scoped_lock lock(mutex);
    by_rank[timeline.rank] = std::move(programs);
    timelines.push_back(std::move(timeline));
  };
  schedulers::run_tasks(team, project(capture.ranks, &RankSource::events), measure_rank, observer);
  std::ranges::sort(timelines, {}, &timeline::Timeline::rank);

  align::Alignment alignment = align::align(team, capture.roster, timelines);
  std::vector<whatif::Program> programs = aligned_programs(std::move(by_rank), timelines, alignment);
  run.measured.replay = replay ? *replay : whatif::summarize(team, programs, capture.roster, run.workload);
  run.profiler = capture.profiler;
  metrics::Measurements measured = std::move(meter).finish(team, timelines, alignment, std::move(run));
  return {AlignedRanks{std::move(timelines), std::move(alignment), std::move(programs)}, std::move(measured)};
}

void explain_lack_of_traces(const RecordSources& records, std::span<MetricValue> metrics) {
  if (records.empty() && !records.has_benchmarks) return;
  std::string_view files = records.empty() ? "a benchmark's results" : "dumps or logs";
  if (!records.empty() && records.has_benchmarks) files = "dumps, logs or a benchmark's results";
  for (MetricValue& metric : metrics) {
    // What a benchmark's results could give has a reason of its own, such as a number that the card lacks.
    if (!metric.value && (!records.has_benchmarks || metric.reason == metrics::kNoTraces))
      metric.reason = fmt::format("the run has no profiler trace, only {}", files);
  }
}

}  // namespace

AlignedRanks measure_run(const Team& team, const Manifest& manifest, const ShardCache& cache,
                         const schedulers::ProgressObserver& observer,
                         const std::optional<ReplaySummary>& replay, RunResult& run) {
  const Workload workload = card::with_known_vocabulary(describe_workload(run.card));
  const auto data_of = [&](const Roster& roster) {
    return metrics::RunData{roster, workload, manifest.serving, run.device};
  };
  auto [aligned, measured] =
      measure_capture(team, manifest, cache, observer, replay, data_of(manifest.roster));
  for (const Manifest& other : manifest.other_captures) {
    metrics::Measurements more =
        measure_capture(team, other, cache, {}, std::nullopt, data_of(other.roster)).second;
    if (team.exchange.is_root()) metrics::fill_gaps(measured, std::move(more));
  }
  if (!team.exchange.is_root()) return std::move(aligned);

  if (!manifest.logged_traffic.empty())
    metrics::fill_gaps(measured,
                       metrics::measure_log(manifest.logged_traffic, data_of(manifest.records.roster)));
  if (manifest.ranks.empty()) explain_lack_of_traces(manifest.records, measured.metrics);
  run.metrics = std::move(measured.metrics);
  run.rank_metrics = std::move(measured.rank_metrics);
  run.kernels = std::move(measured.kernels);
  run.measured_steps = measured.measured_steps;
  run.traffic = std::move(measured.traffic);
  run.replay = std::move(measured.replay);
  return std::move(aligned);
}

}  // namespace lockstep::pipeline
