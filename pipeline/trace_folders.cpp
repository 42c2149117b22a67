#include "pipeline/trace_folders.h"

#include <algorithm>
#include <set>

#include "core/algorithms.h"
#include "core/profiler_traits.h"
#include "pipeline/file_names.h"
#include "pipeline/folder_card.h"
#include "pipeline/folder_tree.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

// Which ranks of what job a folder holds.
struct Share {
  fs::path folder;
  std::set<TraceRank> ranks;  // empty if no whole trace says
  int32_t world_size = 0;
  Nanos begin = Nanos::max();

  Share(fs::path path, const RunFolder& content) : folder(std::move(path)) {
    for (const SourceFile* trace : content.traces) {
      const TraceHeader& header = *trace->ingested.header;
      const TraceRank rank =
          header.rank != kNoRank || header.parts > 1 ? header.rank : stated_rank(trace->path());
      // A cut may have taken the time base.
      if (header.cut_short || rank == kNoRank || !has_dates(header.profiler)) continue;
      ranks.insert(rank);
      world_size = std::max(world_size, header.world_size);
      begin = std::min(begin, header.time_base + header.span.begin);
    }
  }

  [[nodiscard]] bool is_whole_job() const { return world_size > 0 && std::ssize(ranks) >= world_size; }
};

// A stray copy or a conflict does not spoil that, but jobs that each recorded the same few ranks are not
// parts.
bool complement_each_other(std::span<const Share> shares) {
  std::set<TraceRank> all;
  size_t sum = 0;
  size_t largest = 0;
  for (const Share& share : shares) {
    all.insert(share.ranks.begin(), share.ranks.end());
    sum += share.ranks.size();
    largest = std::max(largest, share.ranks.size());
  }
  return all.size() > largest && 2 * (sum - all.size()) < all.size();
}

// Merges the folders below `job` if they hold different ranks of one job, recorded at one time.
void merge_shares_below(const fs::path& job, RunFolders& folders) {
  std::vector<Share> shares;
  std::vector<fs::path> nameless;  // all of whose files are damaged
  bool holds_other_runs = false;
  for (const fs::path& path : run_folders_within(job, folders)) {
    const RunFolder& content = folders.at(path);
    Share share(path, content);
    if (share.is_whole_job() || (path != job && find_card(path))) {
      holds_other_runs = true;
    } else if (share.ranks.empty()) {
      if (!content.traces.empty() || !has_usable_files(content)) nameless.push_back(path);
    } else {
      shares.push_back(std::move(share));
    }
  }
  if (shares.size() < 2 || !complement_each_other(shares)) return;
  const auto [first, last] = std::ranges::minmax(project(shares, &Share::begin));
  const auto differs = [&](const Share& share) { return share.world_size != shares.front().world_size; };
  if (last - first > kClockSlack || std::ranges::any_of(shares, differs)) return;

  for (const Share& share : shares) merge_folder(folders, share.folder, job);
  if (holds_other_runs) return;
  for (const fs::path& folder : nameless) merge_folder(folders, folder, job);
}

}  // namespace

void merge_trace_shares(RunFolders& folders) {
  for (const fs::path& job : possible_jobs(paths_of(folders), Reach::kAbove))
    merge_shares_below(job, folders);
}

}  // namespace lockstep::pipeline
