#include "pipeline/upkeep/cleanup.h"

#include <fmt/core.h>

#include "core/algorithms.h"
#include "core/dates.h"
#include "dashboards/prometheus_check.h"
#include "pipeline/publish.h"
#include "pipeline/upkeep/regressions.h"
#include "pipeline/upkeep/stored_plan.h"
#include "storage/whole_file.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using storage::OutputFolder;

Pruned delete_shards(const fs::path& folder, bool dry_run, auto is_unused) {
  Pruned pruned;
  std::error_code has_no_cache;
  for (const fs::directory_entry& file :
       fs::directory_iterator(OutputFolder::shard_directory(folder), has_no_cache)) {
    if (file.path().extension() != ".h5" || !is_unused(file.path().filename())) continue;
    ++pruned.shards;
    pruned.size.value += FileStamp::of(file).bytes;
    if (!dry_run) fs::remove(file);
  }
  return pruned;
}

}  // namespace

Pruned prune_shards(const fs::path& folder, std::span<const RunResult> runs,
                    std::span<const storage::RunEntry> entries, const FileIndex& index, bool dry_run) {
  std::set<std::string> named = index.shards();
  // No plan names the shards of logs, or those of a run from before there were plans. Every version is kept.
  std::set<std::string> unplanned;
  for (size_t i = 0; i < runs.size(); ++i) {
    std::set<std::string> digests = digests_of(runs.subspan(i, 1));
    for (const std::string& shard : shards_of(decode_plan(entries[i].plan, runs[i]).value_or(Manifest()))) {
      digests.erase(ShardCache::digest_of(shard));
      named.insert(shard);
    }
    unplanned.merge(digests);
  }
  return delete_shards(folder, dry_run, [&](const std::string& shard) {
    return !named.contains(shard) && !unplanned.contains(ShardCache::digest_of(shard));
  });
}

Pruned prune(const fs::path& folder, bool dry_run) {
  OutputFolder::require(folder);
  std::optional<OutputFolder> lock;
  if (!dry_run) lock.emplace(folder);
  const Holdings held = read_holdings(folder);
  return prune_shards(folder, held.runs, held.entries, FileIndex(folder), dry_run);
}

void forget(const fs::path& folder, std::span<const std::string> names) {
  const Nanos started_at = current_time();
  OutputFolder::require(folder);
  const OutputFolder locked(folder);
  Holdings held = read_holdings(folder);
  for (const std::string& name : names) {
    if (std::ranges::count(held.runs, name, &RunResult::name) == 0) {
      throw Error(fmt::format("{} has no run '{}'. Its report.json lists the names.", folder.string(), name));
    }
  }
  std::set<std::string> unused = digests_of(held.runs);
  Edition edition{.results = {std::move(held.metric_info), std::move(held.runs)},
                  .entries = std::move(held.entries),
                  .user_metrics = held.user_metrics,
                  .repairs = std::move(held.repairs)};
  // The last job's --since still holds.
  edition.window = dashboards::window_shown_in(
      storage::read_file_if_any(OutputFolder::current_outputs(folder) / OutputFolder::kPrometheus),
      edition.showing(started_at));
  std::vector<RunResult>& runs = edition.results.runs;
  for (ptrdiff_t i = std::ssize(runs) - 1; i >= 0; --i) {
    if (std::ranges::count(names, runs[i].name) == 0) continue;
    runs.erase(runs.begin() + i);
    edition.entries.erase(edition.entries.begin() + i);
  }
  edition.regressions = find_regressions(runs);
  publish(locked, edition, {.started_at = started_at, .finished_at = current_time()});

  const std::set<std::string> in_use = digests_of(runs);
  for (const std::string& digest : in_use) unused.erase(digest);
  delete_shards(folder, false,
                [&](const std::string& shard) { return unused.contains(ShardCache::digest_of(shard)); });
  FileIndex index(folder);
  index.retain({}, "", in_use);
  index.save();
}

}  // namespace lockstep::pipeline
