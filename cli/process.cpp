#include "pipeline/process.h"

#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/warn.h"
#include "core/file.h"
#include "core/text.h"
#include "dashboards/summary.h"
#include "dashboards/work_report.h"
#include "mpi/session.h"
#include "schedulers/stop.h"

namespace lockstep::cli {
namespace {

pipeline::Outcome process_with_progress(const mpi::Session& session, const ProcessOptions& options) {
  ProgressDisplay display;
  const pipeline::Request request{
      .paths = {options.paths.begin(), options.paths.end()},
      .policy = options.anonymize,
      .key_file = options.key_file,
      .policy_file = options.policy_file,
      .model = options.model,
      .classifier = options.classifier,
      .metrics_dir = options.metrics_dir,
      .config = options.config,
      .trace_root = options.trace_root,
      .repairs = options.repairs,
      .since = options.since,
      .push = options.push,
      .webhook = options.webhook,
      .force = options.force,
      .dry_run = options.dry_run,
      .prune = options.prune,
      .observer = [&](pipeline::Phase phase, const schedulers::Progress& progress) {
        display.show(phase, progress);
      }};
  const Team team{session.exchange(), options.threads > 0 ? options.threads : session.default_threads()};
  return pipeline::process(team, request, options.out);
}

void print_dry_run(const pipeline::Outcome& outcome) {
  if (!outcome.unparsed.empty())
    fmt::print("Would read {}, and add any new runs in them:\n",
               counted(std::ssize(outcome.unparsed), "new or changed file"));
  for (const std::string& file : outcome.unparsed) fmt::print("  {}\n", printable(file));
  for (const std::string& run : outcome.newly_archived)
    fmt::print("Would archive {}: files of it are gone.\n", printable(run));
  const std::vector<Redone>& stale = outcome.work.redone;
  if (!stale.empty()) {
    fmt::print("Would redo {} of {}:\n{}", stale.size(), counted(outcome.stored_runs, "run"),
               dashboards::render_redone(stale, stale.size()));
  } else if (outcome.unparsed.empty()) {
    fmt::print("Nothing to redo in {}.\n", counted(outcome.stored_runs, "run"));
  }
}

// A first job has nothing to say here.
void print_upkeep(const pipeline::Outcome& outcome, const std::filesystem::path& out) {
  constexpr size_t kRunsShown = 10;
  const Work& work = outcome.work;
  for (const std::string& run : outcome.newly_archived)
    fmt::print("Archived {}: files of it are gone.\n", printable(run));
  if (work.redone.empty()) {
    fmt::print("Nothing to redo in {}.\n", counted(outcome.stored_runs, "run"));
  } else if (std::ssize(work.redone) < outcome.stored_runs || work.files_cached > 0 || outcome.runs.empty()) {
    fmt::print("Worked on {} of {}:\n{}", work.redone.size(), counted(outcome.stored_runs, "run"),
               dashboards::render_redone(work.redone, kRunsShown));
  }
  if (!work.changes.empty())
    fmt::print("{} changed: see {}\n", counted(std::ssize(work.changes), "value"),
               printable((out / "changes.jsonl").string()));
  if (outcome.pruned.shards > 0)
    fmt::print("Removed {} ({}).\n", counted(outcome.pruned.shards, "unused shard"),
               format_size(outcome.pruned.size));
}

}  // namespace

// Only the root speaks, and only it exits with a status: launchers kill the rest at the first failure.
Exit run_process(const ProcessOptions& options) {
  schedulers::stop_on_signals();
  const mpi::Session session;
  const bool is_root = session.exchange().is_root();
  pipeline::Outcome outcome;
  try {
    outcome = process_with_progress(session, options);
  } catch (const AgreedFailure& failure) {
    return is_root ? report_failure(failure) : Exit::kDone;
  } catch (const std::exception& error) {
    const Exit status = report_failure(error);
    if (session.exchange().size() > 1) mpi::Session::abort(static_cast<int>(status));
    return status;
  }
  if (!is_root) return Exit::kDone;

  const std::filesystem::path out = options.out;
  const std::string problems = dashboards::render_problems(outcome.runs);
  fmt::print(stderr, "{}", problems);
  warn(outcome.warnings);
  warn_of_open_key(options.key_file);
  if (options.anonymize != "public" && !(options.key_file + options.policy_file).empty())
    fmt::print(stderr,
               "Warning: this output is internal. --key-file and --policy need --anonymize public.\n");
  if (options.dry_run) {
    print_dry_run(outcome);
    return Exit::kDone;
  }
  if (!outcome.runs.empty())
    fmt::print("{}\n", dashboards::render_summary(outcome.runs, outcome.regressions));
  print_upkeep(outcome, out);
  fmt::print("{}", outcome.redactions);
  fmt::print("Report: {}\nSite:   {}\n", printable((out / "report.json").string()),
             printable((out / "site" / "index.html").string()));
  if (!options.stats.empty())
    File::create(options.stats).write(dashboards::render_stats(outcome.work, outcome.costs));

  // A run that was not asked for must not fail every night's `process`.
  const bool is_reprocessing = options.paths.empty() && options.config.empty();
  if (problems.empty() && outcome.missing_traces == 0 && (outcome.left_stale == 0 || !is_reprocessing))
    return Exit::kDone;
  return options.strict ? Exit::kFailed : Exit::kIncomplete;
}

}  // namespace lockstep::cli
