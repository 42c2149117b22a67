#include "pipeline/analyse.h"

#include <fmt/core.h>

#include <map>
#include <mutex>

#include "core/algorithms.h"
#include "core/messages.h"
#include "pipeline/placement.h"
#include "pipeline/user_metrics.h"
#include "stages/diagnose/diagnose.h"
#include "storage/output_folder.h"
#include "whatif/summary.h"

namespace lockstep::pipeline {
namespace {

using schedulers::Progress;
using schedulers::ProgressObserver;
using storage::OutputFolder;

// Above this a run is shared out for the sake of memory, however many others there are.
constexpr int64_t kMostEventsForOneThread = 20'000'000;

int64_t cost_of(const Manifest& manifest) {
  int64_t events = 0;
  for (const RankSource& rank : manifest.ranks) events += rank.events;
  for (const DumpSource& dump : manifest.records.dumps) events += dump.calls;
  return events;
}

// Collective. Diagnosis leaves all steps on the root, which sends each back to the process that has its rank.
std::vector<StepRow> own_steps(Exchange& exchange, const Placement& placement, const RunResult& run) {
  const auto here = [&](const storage::RankEntry& entry) { return std::pair(entry.rank, exchange.self()); };
  const auto gathered = gather(exchange, project(placement.entries, here));
  const std::map<TraceRank, ProcessId> homes(gathered.begin(), gathered.end());
  return route(exchange, run.steps, [&](const StepRow& step) { return homes.at(step.rank); });
}

// This process's share of ranks whose calls are already stored.
Placement stored_placement(const Exchange& exchange, std::span<const storage::RankEntry> ranks) {
  Placement placement;
  for (size_t i = exchange.self().index(); i < ranks.size(); i += exchange.size())
    placement.entries.push_back(ranks[i]);
  return placement;
}

// Collective.
void add_user_metrics(const Team& team, const Assignment& assignment, const Means& means,
                      const Placement& placement, RunResult& run) {
  const Manifest& manifest = assignment.manifest;
  const std::vector<StepRow> steps =
      assignment.parts.diagnosis ? own_steps(team.exchange, placement, run) : assignment.steps;
  std::vector<RankAccess> ranks;
  for (size_t i = 0; i < placement.entries.size(); ++i) {
    const storage::RankEntry& entry = placement.entries[i];
    const RankSource& source = *std::ranges::lower_bound(manifest.ranks, entry.rank, {}, &RankSource::rank);
    const auto read_shard = [&](CaptureId id, TableSet tables) {
      return means.cache.load(source.captures[id.index()].source, tables);
    };
    const auto read_calls = [&, i] {
      if (assignment.parts.calls) return placement.calls[i].calls;
      if (entry.calls_file.empty()) return std::vector<storage::CallRow>();
      return storage::read_calls(OutputFolder::calls_directory(means.folder) / entry.calls_file, entry.rank);
    };
    ranks.push_back({run.name, entry.rank, steps_of(steps, entry.rank),
                     [&]() -> const auto& { return entry; }, read_shard, read_calls});
  }
  std::vector<UserMetric> metrics;
  std::ranges::copy_if(means.user_metrics, std::back_inserter(metrics), [&](const UserMetric& metric) {
    return std::ranges::count(assignment.parts.sql, metric.info.name) > 0;
  });
  measure_user_metrics(team, metrics, ranks, name_of(manifest.profiler), run);
}

// Collective.
void add_diagnosis(const Team& team, const Assignment& assignment, const Means& means, AlignedRanks aligned,
                   RunResult& run) {
  run.cause_model = assignment.cause_model;
  const ModelFile* model = run.cause_model.empty() ? nullptr : means.model;
  std::optional<ModelFile> kept;
  if (!run.cause_model.empty() && (model == nullptr || model->digest != run.cause_model))
    agree_on(team.exchange,
             [&] { model = &kept.emplace(read_model(kept_model_path(means.folder, run.cause_model))); });
  diagnose::diagnose(team, assignment.manifest.roster, std::move(aligned.timelines),
                     std::move(aligned.alignment), run, model == nullptr ? nullptr : &model->trees);
  whatif::add_step_gains(team, std::move(aligned.programs), assignment.manifest.roster, run);
  diagnose_hangs(team, assignment.manifest.records, means.cache, run);
}

// Collective.
AnalysedRun analyse_run(const Team& team, const Assignment& assignment, const Means& means,
                        const ProgressObserver& observer) {
  const Manifest& manifest = assignment.manifest;
  const Redone& parts = assignment.parts;
  RunResult run = manifest.run;
  AlignedRanks aligned;
  if (parts.reads_timelines())
    aligned = measure_run(team, manifest, means.cache, observer, assignment.replay, run);

  Placement placement = parts.calls
                            ? place_ranks(team.exchange, manifest.ranks, aligned, means.cache.directory())
                            : stored_placement(team.exchange, assignment.ranks);
  if (parts.calls && !means.folder.empty()) {
    agree_on(team.exchange,
             [&] { store_calls(OutputFolder::calls_directory(means.folder), team.threads, placement); });
  }
  if (parts.sql.empty()) placement.calls.clear();

  if (parts.diagnosis) add_diagnosis(team, assignment, means, std::move(aligned), run);
  if (!parts.sql.empty()) add_user_metrics(team, assignment, means, placement, run);

  AnalysedRun analysed{std::move(run)};
  if (parts.calls) analysed.ranks = gather(team.exchange, std::move(placement.entries));
  std::ranges::sort(analysed.ranks, {}, &storage::RankEntry::rank);
  return analysed;
}

// Collective.
AnalysedRun try_run(const Team& team, const Assignment& assignment, const Means& means,
                    const ProgressObserver& observer) {
  try {
    return analyse_run(team, assignment, means, observer);
  } catch (const AgreedFailure& failure) {
    if (failure.kind != AgreedFailure::Kind::kError) throw;
    if (!assignment.parts.calls && !assignment.parts.sql.empty()) {  // the stored ones may be damaged
      Assignment again = assignment;
      again.parts.calls = true;
      return try_run(team, again, means, observer);
    }
    if (!assignment.is_stored) throw;
    const std::string& name = assignment.manifest.run.name;
    return {.result = {.name = name}, .failure = cannot_update(name, failure.what())};
  }
}

// Collective. Adds to `runs` those that this process finishes, as it does.
void share_out(const Team& team, std::span<const Assignment> assignments, const Means& means,
               const ProgressObserver& observer, std::vector<AnalysedRun>& runs) {
  const int64_t all_threads = sum_everywhere(team.exchange, team.threads);
  Progress done{.tasks = assignments.size()};
  for (const Assignment& assignment : assignments) done.cost += cost_of(assignment.manifest);
  const auto report = [&](size_t more_runs, int64_t more_cost) {
    if (observer) observer({done.tasks_done + more_runs, done.tasks, done.cost_done + more_cost, done.cost});
  };

  std::vector<const Assignment*> small;
  for (const Assignment& assignment : assignments) {
    // Large means that a thread would need more than half of its fair share of the time for it.
    const Manifest& manifest = assignment.manifest;
    const int64_t cost = cost_of(manifest);
    if (std::max(manifest.ranks.size(), manifest.records.dumps.size()) < 2 ||
        cost <= std::min(kMostEventsForOneThread, done.cost / (2 * all_threads))) {
      small.push_back(&assignment);
      continue;
    }
    AnalysedRun run =
        try_run(team, assignment, means, [&](const Progress& ranks) { report(0, ranks.cost_done); });
    if (team.exchange.is_root()) runs.push_back(std::move(run));
    ++done.tasks_done;
    done.cost_done += cost;
  }

  std::mutex mutex;
  const auto analyse_alone = [&](size_t i) {
    SoloExchange alone;
    AnalysedRun run = try_run({alone}, *small[i], means, {});
    const std::scoped_lock lock(mutex);
    runs.push_back(std::move(run));
  };
  schedulers::run_tasks(team, project(small, [](const Assignment* one) { return cost_of(one->manifest); }),
                        analyse_alone,
                        [&](const Progress& so_far) { report(so_far.tasks_done, so_far.cost_done); });
  if (small.empty() && team.exchange.is_root()) report(0, 0);
}

}  // namespace

Analysis analyse_runs(const Team& team, std::span<const Assignment> assignments, const Means& means,
                      const ProgressObserver& observer) {
  Analysis analysis;
  if (assignments.empty()) return analysis;
  try {
    share_out(team, assignments, means, observer, analysis.runs);
  } catch (const AgreedFailure& failure) {
    if (failure.kind != AgreedFailure::Kind::kStopped) throw;
    analysis.stop = std::current_exception();
  }
  analysis.runs = gather(team.exchange, std::move(analysis.runs));
  std::ranges::sort(analysis.runs, {},
                    [](const AnalysedRun& run) -> const std::string& { return run.result.name; });
  return analysis;
}

Redone all_parts(std::span<const UserMetric> user_metrics) {
  return {.diagnosis = true,
          .metrics = true,
          .calls = !user_metrics.empty(),
          .sql = project(user_metrics, [](const UserMetric& metric) { return metric.info.name; })};
}

std::string cannot_update(std::string_view run, std::string_view cause) {
  return fmt::format("{} is stale, and stays as it was: {}", run, cause);
}

}  // namespace lockstep::pipeline
