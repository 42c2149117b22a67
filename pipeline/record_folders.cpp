#include "pipeline/record_folders.h"

#include <ranges>
#include <set>

#include "core/algorithms.h"
#include "pipeline/dump_sets.h"
#include "pipeline/file_names.h"
#include "pipeline/folder_card.h"
#include "pipeline/folder_tree.h"
#include "pipeline/log_sets.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

struct Share {
  std::set<TraceRank> ranks;  // empty if the folder holds several jobs
  int32_t world_size = 0;
  std::string job_id;
};

Share share_of(const RunFolder& folder) {
  std::vector<Exclusion> ignored;
  const std::vector<DumpSet> dumps = find_dump_sets(folder, ignored);
  if (dumps.size() == 1) {
    const auto ranks = std::views::keys(dumps.front().dumps);
    return {{ranks.begin(), ranks.end()}, dumps.front().world_size};
  }
  std::vector<LogSet> logs = find_log_sets(folder.logs);
  if (!dumps.empty() || logs.size() != 1) return {};
  LogSet& log = logs.front();
  log.started.merge(log.reporting);
  return {std::move(log.started), log.world_size, std::move(log.job_id)};
}

void merge_shares_below(const fs::path& job, RunFolders& folders) {
  const std::vector<fs::path> within = run_folders_within(job, folders);
  if (within.size() < 2) return;
  std::vector<fs::path> parts;
  Share all;
  for (const fs::path& path : within) {
    const RunFolder& content = folders.at(path);
    if (path == job || !has_records(content) || !content.traces.empty() || find_card(path)) continue;
    Share share = share_of(content);
    if (share.ranks.empty()) continue;
    if (parts.empty()) all = {.world_size = share.world_size, .job_id = share.job_id};
    all.ranks.merge(share.ranks);  // which leaves behind those that it has
    const bool differs = share.world_size != 0 && all.world_size != 0 && share.world_size != all.world_size;
    if (!share.ranks.empty() || differs || share.job_id != all.job_id) return;
    parts.push_back(path);
  }
  if (parts.size() < 2) return;
  for (const fs::path& part : parts) merge_folder(folders, part, job);
}

// Dumps that have no rank in 0/, 1/ and so on. The numbers have to be different, and most of those from 0 up.
void merge_numbered_folders_below(const fs::path& job, RunFolders& folders) {
  std::vector<fs::path> parts = run_folders_within(job, folders);
  if (parts.size() < 2) return;
  std::vector<Exclusion> ignored;
  std::erase_if(parts, [&](const fs::path& path) {
    const RunFolder& content = folders.at(path);
    return path == job || !content.traces.empty() || !find_dump_sets(content, ignored).empty() ||
           find_card(path);
  });
  RunFolder all;
  std::set<std::string> patterns;
  size_t holders = 0;
  for (const fs::path& part : parts) {
    if (folders.at(part).dumps.empty()) continue;
    append(all.dumps, folders.at(part).dumps);
    patterns.insert(name_pattern(part));
    ++holders;
  }
  if (holders < 2 || common_folder(all.dumps) != job) return;
  const std::vector<DumpSet> sets = find_dump_sets(all, ignored);
  if (sets.size() != 1 || sets.front().dumps.size() != holders ||
      sets.front().dumps.rbegin()->first.index() >= 2 * holders) {
    return;
  }
  // A rank's folder may hold only its log, or a damaged dump.
  for (const fs::path& part : parts) {
    if (patterns.contains(name_pattern(part))) merge_folder(folders, part, job);
  }
}

}  // namespace

void merge_record_shares(RunFolders& folders) {
  std::vector<fs::path> parts = paths_of(folders);
  std::erase_if(parts, [&](const fs::path& path) { return !has_records(folders.at(path)); });
  const std::vector<fs::path> above = possible_jobs(parts, Reach::kAtOrAbove);
  // From the top, since only the first host's numbers begin at 0.
  for (const fs::path& job : std::views::reverse(above)) merge_numbered_folders_below(job, folders);
  for (const fs::path& job : above) merge_shares_below(job, folders);
}

}  // namespace lockstep::pipeline
