#include "pipeline/upkeep/staleness.h"

#include <fmt/core.h>

#include <set>

#include "core/algorithms.h"
#include "core/text.h"
#include "core/workload.h"
#include "pipeline/analyse.h"
#include "pipeline/realign.h"
#include "pipeline/upkeep/stored_plan.h"
#include "stages/metrics/registry.h"
#include "storage/hdf5.h"
#include "storage/output_folder.h"

namespace lockstep::pipeline {
namespace {

using storage::OutputFolder;

// Why the run as it was found is not the stored one; empty if it is.
std::string_view difference_in_files(const Item& item) {
  if (!item.stored) return "it is new";
  const Manifest& found = *item.manifest;
  if (storage::RunEntry::fingerprint_of(found.run) != storage::RunEntry::fingerprint_of(*item.stored))
    return "its traces changed";
  if (item.entry.diagnosis_version == 0) return "the folder has no plan of it";
  if (encode_plan(found) == item.entry.plan) return {};
  const std::optional<Manifest> planned = decode_plan(item.entry.plan, *item.stored);
  return planned && shards_of(*planned) != shards_of(found) ? "the reader or the classifier changed"
                                                            : "its hosts or ranks changed";
}

std::string why_diagnose(const Item& item, const Standard& standard) {
  if (item.is_found) {
    if (const std::string_view why = difference_in_files(item); !why.empty()) return std::string(why);
  }
  const int32_t version = item.entry.diagnosis_version;
  if (version == 0) return {};
  if (version != kDiagnosisVersion)
    return fmt::format("the diagnosis went from version {} to {}", version, kDiagnosisVersion);
  if (!item.is_found && standard.looks_for_runs) return {};
  if (standard.force) return "--force";
  return standard.cause_model && standard.cause_model != item.stored->cause_model ? "the cause model changed"
                                                                                  : "";
}

// Why the run's value is not of this version; empty if it is.
std::string why_outdated(const RunResult& run, const MetricInfo& info) {
  const auto value = std::ranges::find(run.metrics, info.name, &MetricValue::name);
  if (value == run.metrics.end()) return fmt::format("{} is new", info.name);
  if (value->version == info.version) return {};
  return info.category == kUserCategory
             ? fmt::format("{}.sql changed", info.name)
             : fmt::format("{} went from version {} to {}", info.name, value->version, info.version);
}

bool has_other_workload(const Item& item) {
  return item.is_found && item.manifest->run.card.fields != item.stored->card.fields &&
         describe_workload(item.manifest->run.card) != describe_workload(item.stored->card);
}

std::vector<std::string> why_measure(const Item& item) {
  constexpr size_t kMetricsNamed = 3;
  std::vector<std::string> reasons;
  for (const metrics::Metric& metric : metrics::registry()) {
    if (std::string why = why_outdated(*item.stored, metric.info); !why.empty())
      reasons.push_back(std::move(why));
  }
  if (const int64_t more = std::ssize(reasons) - int64_t{kMetricsNamed}; more > 0) {
    reasons.resize(kMetricsNamed);
    reasons.push_back(counted(more, "other metric") + " changed");
  }
  if (has_other_workload(item)) reasons.emplace_back("its card changed");
  return reasons;
}

bool lacks_calls(const Item& item, const Standard& standard) {
  if (item.entry.plan.empty()) return !item.stored->ranks.empty();
  std::set<std::string_view> files;
  for (const storage::RankEntry& rank : item.entry.ranks) files.insert(rank.calls_file);
  return std::ranges::any_of(files, [&](std::string_view file) {
    return !file.empty() &&
           standard.index.is_missing_or_altered(OutputFolder::calls_directory(standard.folder) / file);
  });
}

Redone stale_parts(const Item& item, const Standard& standard) {
  Redone redo{.run = item.name()};
  if (std::string why = why_diagnose(item, standard); !why.empty()) {
    redo.diagnosis = redo.metrics = redo.calls = true;
    redo.sql = project(standard.user_metrics, [](const UserMetric& metric) { return metric.info.name; });
    redo.reasons = {std::move(why)};
    return redo;
  }
  redo.reasons = why_measure(item);
  redo.metrics = !redo.reasons.empty();
  redo.calls = lacks_calls(item, standard);
  if (redo.calls)
    redo.reasons.emplace_back(item.entry.plan.empty() ? "its aligned calls are not stored"
                                                      : "its aligned calls are missing or damaged");
  for (const UserMetric& metric : standard.user_metrics) {
    std::string why = why_outdated(*item.stored, metric.info);
    if (why.empty() && item.name() != item.stored->name)
      why = fmt::format("{}.sql can see its new name", metric.info.name);
    if (why.empty()) continue;
    redo.sql.push_back(metric.info.name);
    redo.reasons.push_back(std::move(why));
  }
  return redo;
}

Manifest stored_manifest(const Item& item, const Standard& standard) {
  if (std::optional<Manifest> planned = decode_plan(item.entry.plan, *item.stored))
    return std::move(*planned);
  Manifest manifest = recover_manifest(*item.stored, OutputFolder::shard_directory(standard.folder));
  copy_planned_fields(*item.stored, manifest.run);
  return manifest;
}

}  // namespace

bool replay_holds(const Item& item) {
  if (item.redo.diagnosis || !item.redo.reads_timelines()) return false;
  const auto is_current = [&](const metrics::Metric& metric) {
    return why_outdated(*item.stored, metric.info).empty();
  };
  return !has_other_workload(item) && std::ranges::all_of(metrics::utility_metrics(), is_current);
}

int find_stale(Agenda& agenda, const Standard& standard) {
  int beyond_repair = 0;
  for (Item& item : agenda.items) {
    item.redo = stale_parts(item, standard);
    if (item.is_found || !item.redo.any()) continue;
    try {
      item.manifest = stored_manifest(item, standard);
    } catch (const storage::StorageError& error) {
      item.warning = cannot_update(item.name(),
                                   fmt::format("{}. Process its traces again, or forget it.", error.what()));
      item.redo = {};
      ++beyond_repair;
    }
  }
  return beyond_repair;
}

}  // namespace lockstep::pipeline
