#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "core/algorithms.h"
#include "core/text.h"
#include "core/threads.h"
#include "dashboards/summary.h"
#include "pipeline/process.h"
#include "stages/metrics/registry.h"

namespace lockstep::cli {
namespace {

const RunResult& choose_run(const std::vector<RunResult>& runs, const MetricOptions& options) {
  if (options.run.empty() && runs.size() == 1) return runs.front();
  const auto found = std::ranges::find(runs, options.run, &RunResult::name);
  if (found != runs.end()) return *found;

  constexpr size_t kNamesShown = 20;
  const std::span shown = std::span(runs).first(std::min(runs.size(), kNamesShown));
  throw UsageError(fmt::format(
      "{} holds {}. Choose one with --run: {}{}", options.trace, counted(std::ssize(runs), "run"),
      fmt::join(project(shown, &RunResult::name), ", "), shown.size() < runs.size() ? ", ..." : ""));
}

}  // namespace

Exit run_metric(const MetricOptions& options) {
  const std::string& name = metrics::find_metric(options.metric).info.name;
  const std::vector<RunResult> runs = pipeline::open_runs(options.trace, usable_cores());
  const RunResult& run = choose_run(runs, options);
  fmt::print(stderr, "{}", dashboards::render_problems({&run, 1}));

  const auto metric = std::ranges::find(run.metrics, name, &MetricValue::name);
  if (metric == run.metrics.end() || !metric->value) {
    fmt::print(stderr, "{} has no value for {}: {}\n", printable(run.name), name,
               metric == run.metrics.end() ? "it was processed before this metric existed" : metric->reason);
    return Exit::kIncomplete;
  }
  if (!metric->reason.empty())
    fmt::print(stderr, "Covers {} of {} ranks: {}\n", metric->ranks, run.ranks_read, metric->reason);
  fmt::print("{}\n", *metric->value);
  return run.problems.empty() ? Exit::kDone : Exit::kIncomplete;
}

}  // namespace lockstep::cli
