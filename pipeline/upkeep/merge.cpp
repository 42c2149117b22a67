#include "pipeline/upkeep/merge.h"

#include <map>

#include "core/algorithms.h"
#include "core/dates.h"
#include "core/messages.h"
#include "pipeline/file_names.h"
#include "pipeline/upkeep/matching.h"
#include "pipeline/upkeep/stored_plan.h"
#include "stages/metrics/registry.h"

namespace lockstep::pipeline {
namespace {

// Gives the stored run what planning has found now, which costs no analysis. Returns whether that is news.
bool refresh(RunResult& stored, const Manifest& found) {
  const auto planned_part = [](const RunResult& run) {
    RunResult part{.status = run.status, .problems = run.problems};
    copy_planned_fields(run, part);
    return encode(part);
  };
  const std::string before = planned_part(stored);
  copy_planned_fields(found.run, stored);
  // Only diagnosis can tell whether the listed hosts fit a hung job.
  std::erase_if(stored.problems, [&](const Problem& problem) {
    return !found.records.listed_hosts || problem.file != kHostsFile;
  });
  stored.status = stored.problems.empty() ? found.run.status : Status::kPartial;
  append(stored.problems, found.run.problems);
  sort_unique(stored.problems);
  return planned_part(stored) != before;
}

// Replaces the rows of the metrics that are `redone`. The order is that of a first analysis: the built-in
// ones as they came, and then users' by name.
template <class Row>
void replace_rows(std::vector<Row>& rows, std::vector<Row> fresh, auto is_redone) {
  std::erase_if(rows, [&](const Row& row) { return is_redone(row.name); });
  std::erase_if(fresh, [&](const Row& row) { return !is_redone(row.name); });
  append(rows, std::move(fresh));
  const auto users = std::ranges::stable_partition(rows, metrics::is_built_in, &Row::name);
  std::ranges::stable_sort(users, {}, &Row::name);
}

void take_metrics(RunResult& stored, RunResult fresh, const Redone& parts) {
  const auto is_redone = [&](const std::string& name) {
    return metrics::is_built_in(name) ? parts.metrics : std::ranges::count(parts.sql, name) > 0;
  };
  replace_rows(stored.metrics, std::move(fresh.metrics), is_redone);
  replace_rows(stored.rank_metrics, std::move(fresh.rank_metrics), is_redone);
  if (!parts.metrics) return;
  stored.kernels = std::move(fresh.kernels);
  stored.measured_steps = fresh.measured_steps;
  stored.traffic = std::move(fresh.traffic);
  stored.replay = std::move(fresh.replay);
}

void take_parts(Item& item, AnalysedRun analysed) {
  storage::RunEntry& entry = item.entry;
  if (item.redo.diagnosis || entry.plan.empty()) entry.plan = encode_plan(*item.manifest);
  if (item.redo.calls || !analysed.ranks.empty()) entry.ranks = std::move(analysed.ranks);
  if (item.redo.diagnosis) {
    entry.diagnosis_version = kDiagnosisVersion;
    item.stored = std::move(analysed.result);
  } else {
    take_metrics(*item.stored, std::move(analysed.result), item.redo);
  }
}

// Returns whether there were any.
bool drop_retired_metrics(RunResult& run, std::span<const UserMetric> user_metrics) {
  const auto is_retired = [&](const auto& row) {
    return !metrics::is_built_in(row.name) && std::ranges::none_of(user_metrics, [&](const UserMetric& one) {
      return one.info.name == row.name;
    });
  };
  if (std::erase_if(run.metrics, is_retired) == 0) return false;
  std::erase_if(run.rank_metrics, is_retired);
  return true;
}

using Values = std::map<std::string, ValueChange::Side>;

Values values_of(const RunResult& run) {
  Values values;
  for (const MetricValue& metric : run.metrics) values[metric.name] = {metric.value, metric.version};
  values[""] = {.word = std::string(name_of(run.verdict))};  // no metric can have that name
  return values;
}

void note_changes(Values before, const Item& item, std::vector<ValueChange>& changes) {
  Values after = values_of(*item.stored);
  for (const auto& [name, side] : before) after.try_emplace(name);
  for (const auto& [name, to] : after) {
    const ValueChange::Side& from = before[name];
    if (from.value == to.value && from.word == to.word) continue;
    const bool is_retired = !name.empty() && !to.version;
    changes.push_back({item.name(), name.empty() ? "verdict" : name, from, to,
                       is_retired ? std::vector{name + " is no longer a metric"} : item.redo.reasons});
  }
}

// Returns whether that is news.
bool note_last_seen(Item& item, bool has_new_files, Nanos now) {
  Nanos& noted = item.entry.last_seen;
  const bool is_dated = is_calendar_time(item.manifest->last_seen);
  const Nanos time = is_dated ? item.manifest->last_seen : (has_new_files || noted == 0ns ? now : noted);
  return std::exchange(noted, time) != time;
}

// Returns whether anything that is stored has changed.
bool settle(Item& item, AnalysedRun* analysed, std::span<const UserMetric> user_metrics, Work& work) {
  const std::optional<Values> before = item.stored ? std::optional(values_of(*item.stored)) : std::nullopt;
  const bool has_new_files = item.is_found && (!item.stored || digests_of({&*item.stored, 1}) !=
                                                                   digests_of({&item.manifest->run, 1}));
  bool has_changed = analysed != nullptr;
  if (analysed != nullptr) {
    take_parts(item, std::move(*analysed));
    work.redone.push_back(item.redo);
  }
  if (!item.stored) return false;

  RunResult& run = *item.stored;
  if (item.is_found && (analysed != nullptr || !item.redo.any())) {
    has_changed = refresh(run, *item.manifest) || has_changed;
    has_changed = note_last_seen(item, has_new_files, work.started_at) || has_changed;
    item.entry.places = places_of(item.manifest->folder);
    const bool has_hosts_file = item.manifest->has_hosts_file;
    has_changed = std::exchange(item.entry.has_hosts_file, has_hosts_file) != has_hosts_file || has_changed;
  } else if (item.is_found) {
    // It must still look stale to the next job, but its old name may have gone to another run.
    has_changed = std::exchange(run.name, item.name()) != item.name();
  }
  has_changed = drop_retired_metrics(run, user_metrics) || has_changed;
  if (before && has_changed) note_changes(*before, item, work.changes);
  return has_changed;
}

}  // namespace

void merge_results(Agenda& agenda, std::vector<AnalysedRun> analysed,
                   std::span<const UserMetric> user_metrics, Work& work) {
  auto next = analysed.begin();
  for (Item& item : agenda.items) {
    AnalysedRun* own = next != analysed.end() && next->result.name == item.name() ? &*next++ : nullptr;
    if (own != nullptr && !own->failure.empty()) item.warning = std::exchange(own, nullptr)->failure;
    if (settle(item, own, user_metrics, work)) agenda.has_changed = true;
  }
}

}  // namespace lockstep::pipeline
