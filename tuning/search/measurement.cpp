#include "tuning/search/measurement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/algorithms.h"
#include "core/card_values.h"
#include "core/json_text.h"
#include "core/run_metrics.h"
#include "core/text.h"
#include "core/threads.h"
#include "core/workload.h"
#include "dashboards/json.h"
#include "pipeline/open_runs.h"
#include "pipeline/refusals.h"
#include "schedulers/stop.h"
#include "stages/parse/card_reader.h"
#include "storage/whole_file.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStepTime = "avg_step_time";
constexpr std::string_view kDeviceCountFile = "gpu_count.txt";
constexpr std::string_view kBaselineFile = "gpu_step_score_config.yaml";

// These throw Error with the reason why there is no score.

void require_whole(const RunResult& run, const Objective& objective) {
  if (!run.problems.empty()) {
    throw Error(fmt::format("the traces are damaged: {}: {}", run.problems.front().file,
                            run.problems.front().message));
  }
  if (run.verdict == Verdict::kHung) throw Error("its records show that the job hung");
  if (run.ranks_read >= run.world_size) return;
  // Many frameworks profile rank 0 alone. Any other part of a job may be the part that was fast.
  const bool is_first_alone = run.ranks.size() == 1 && run.ranks.front().rank.value == 0;
  if (objective.min_ranks > 0 ? run.ranks_read >= objective.min_ranks : is_first_alone) return;
  throw Error(fmt::format("only {} of {} left a trace; if no more are profiled, set min_ranks: {}",
                          run.ranks_read, counted(run.world_size, "rank"), run.ranks_read));
}

double built_in(const RunResult& run, std::string_view name) {
  const MetricValue* metric = metric_named(run, name);
  if (metric == nullptr) throw Error(fmt::format("the run has no {}", name));
  const std::optional<double> value = metric->value;
  if (!value) throw Error(fmt::format("{} has no value: {}", name, metric->reason));
  // Every rank takes steps, though not every rank makes every kind of call.
  const MetricInfo& info = metric_info(name);
  if (info.category != "model_execution") return *value;
  if (!metric->reason.empty()) {
    throw Error(fmt::format("{} covers only {} of {} ranks: {}", name, metric->ranks, run.ranks_read,
                            metric->reason));
  }
  if (*value <= 0 && info.unit == "s") throw Error(fmt::format("{} is 0, so the steps are empty", name));
  return *value;
}

double device_count(const fs::path& folder, const Workload& card) {
  if (const std::optional<double> stated = stated_device_count(folder)) return *stated;
  if (fs::exists(folder / kDeviceCountFile))
    throw Error(fmt::format("{} does not hold one positive whole number", kDeviceCountFile));
  if (!card.devices) throw Error(fmt::format("nothing counts the job's devices; write {}", kDeviceCountFile));
  return *card.devices;
}

Baseline baseline_in(const fs::path& folder, Baseline baseline) {
  if (!fs::exists(folder / kBaselineFile) || fs::is_empty(folder / kBaselineFile)) return baseline;
  const parse::CardReading file = parse::read_card(folder / kBaselineFile);
  if (file.failure) throw Error(fmt::format("{}: {}", kBaselineFile, file.error));
  for (const auto& [key, number] : {std::pair("w", &baseline.weight), std::pair("G0", &baseline.devices),
                                    std::pair("T0", &baseline.step_seconds)}) {
    const std::optional<std::string> text = file.card.text(key);
    if (!text) continue;
    *number = parse_number(*text).value_or(-1);
    if (*number < 0) throw Error(fmt::format("{}: {} is not a number of 0 or more", kBaselineFile, key));
  }
  return baseline;
}

double token_rate(const RunResult& run, const Workload& card) {
  const bool is_plain = card.phase == WorkPhase::kUnknown || !card.devices;
  if (is_plain && card.batch_size && card.seq_len)
    return *card.batch_size * *card.seq_len / built_in(run, kStepTime);
  if (card.phase == WorkPhase::kTraining) built_in(run, kStepTime);  // of all ranks
  return built_in(run, "tokens_per_second_per_device") * card.devices.value_or(1);
}

double value_of(std::string_view metric, const RunResult& run, const fs::path& folder,
                const Objective& objective) {
  const Workload card = describe_workload(run.card);
  if (metric == kTokenRate) return token_rate(run, card);
  if (metric != kGpuStepScore) return built_in(run, metric);
  const auto [weight, devices, step_seconds] = baseline_in(folder, objective.baseline);
  return (weight * devices / device_count(folder, card)) +
         ((1 - weight) * step_seconds / built_in(run, kStepTime));
}

StepWork work_of(const RunResult& run) {
  const Workload card = describe_workload(run.card);
  StepWork work{.sequences = card.batch_size,
                .layout = fmt::format("tp {}, pp {}", card.tp.value_or(1), card.pp.value_or(1))};
  if (const Workload::Number length = card.seq_len ? card.seq_len : card.input_len; length && card.batch_size)
    work.tokens = *length * *card.batch_size;

  double bytes = 0;
  for (const TrafficRow& row : run.traffic.calls) {
    if (row.dimension == Dimension::kTensor || row.dimension == Dimension::kPipeline)
      bytes += static_cast<double>(row.bytes.value);
  }
  if (bytes > 0 && run.traffic.per_step && run.traffic.samples > 0)
    work.activation_bytes = bytes / static_cast<double>(run.traffic.samples) * card.devices.value_or(1);
  return work;
}

}  // namespace

std::optional<double> stated_device_count(const fs::path& folder) {
  constexpr int64_t kLongest = 64;
  const fs::path file = folder / kDeviceCountFile;
  if (!fs::is_regular_file(file) || FileStamp::of(file).bytes > kLongest) return std::nullopt;
  return parse_count(trim(storage::read_file_if_any(file)));
}

RunResult open_only_run(const fs::path& folder) {
  std::vector<RunResult> runs;
  try {
    runs = pipeline::open_runs(folder, usable_cores());
  } catch (const pipeline::NoTraces&) {
    runs.clear();
  } catch (const Error& error) {
    schedulers::check_for_stop();
    // Any other failure, such as a full disk, says nothing of the trial.
    throw std::runtime_error(fmt::format("cannot measure {}: {}", folder.string(), error.what()));
  }
  schedulers::check_for_stop();
  const auto has_traces = [](const RunResult& run) { return run.ranks_read > 0 || !run.problems.empty(); };
  if (std::ranges::any_of(runs, has_traces)) std::erase_if(runs, std::not_fn(has_traces));
  if (runs.empty()) throw Error("the script left no traces in $TRACE_DIR");
  if (runs.size() > 1) {
    throw Error(fmt::format("$TRACE_DIR holds the traces of several jobs: {}",
                            fmt::join(project(runs, &RunResult::name), ", ")));
  }
  return std::move(runs.front());
}

Measurement measure(const fs::path& folder, const Objective& objective) {
  Measurement measured;
  try {
    const RunResult run = open_only_run(folder);
    require_whole(run, objective);
    double score = 0;
    for (const Term& term : objective.terms)
      score += term.weight * (measured.metrics[term.metric] = value_of(term.metric, run, folder, objective));
    if (!std::isfinite(score)) throw Error("the score is not a finite number");
    measured.score = score;
    measured.run = run.name;
    measured.work = work_of(run);
    measured.breakdown = breakdown_of(run);
    measured.findings = json_line(dashboards::findings_of(run));
  } catch (const Error& error) {
    schedulers::check_for_stop();
    return {.reason = valid_utf8(error.what())};
  }
  return measured;
}

}  // namespace lockstep::search
