#include "pipeline/run_folders.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/algorithms.h"
#include "core/profiler_traits.h"
#include "core/text.h"
#include "pipeline/capture_folders.h"
#include "pipeline/file_names.h"
#include "pipeline/folder_card.h"
#include "pipeline/job_sections.h"
#include "pipeline/record_folders.h"
#include "pipeline/unread_traces.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

constexpr std::array kFileLists{&RunFolder::traces, &RunFolder::dumps, &RunFolder::logs,
                                &RunFolder::benchmarks, &RunFolder::rejected};

std::vector<fs::path> paths_of(const RunFolders& folders) {
  return project(folders, [](const auto& entry) { return entry.first; });
}

// "rank8/" may also be a whole job, such as a LoRA sweep's.
bool holds_other_ranks(const fs::path& folder, const RunFolder& content) {
  const TraceRank named = rank_of_folder(folder);
  return named != kNoRank && std::ranges::any_of(content.traces, [named](const SourceFile* trace) {
           return trace->ingested.header->rank != kNoRank && trace->ingested.header->rank != named;
         });
}

void merge_named_parts(RunFolders& folders) {
  std::map<fs::path, fs::path> jobs;
  for (const auto& [part, content] : folders) {
    fs::path& job = jobs[part] = part;
    while (is_part_of_job(job) && !holds_other_ranks(job, content) && !find_card(job))
      job = job.parent_path();
  }
  for (const auto& [part, job] : jobs) merge_folder(folders, part, job);
}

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
  for (auto entry = folders.lower_bound(job); entry != folders.end() && is_within(entry->first, job);
       ++entry) {
    Share share(entry->first, entry->second);
    if (share.is_whole_job() || (share.folder != job && find_card(share.folder))) {
      holds_other_runs = true;
    } else if (share.ranks.empty()) {
      const RunFolder& content = entry->second;
      if (!content.traces.empty() ||
          (content.dumps.empty() && content.logs.empty() && content.benchmarks.empty()))
        nameless.push_back(share.folder);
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

void merge_host_parts(RunFolders& folders) {
  std::set<fs::path> above;
  for (fs::path folder : paths_of(folders)) {
    for (int level = 0; level < kDeepestPart; ++level) above.insert(folder = folder.parent_path());
  }
  // A folder sorts before those within it, and the nearest is to be tried first.
  for (const fs::path& job : std::views::reverse(above)) merge_shares_below(job, folders);
}

void merge_into_card_folders(RunFolders& folders, std::span<const fs::path> roots) {
  const std::set<fs::path> given(roots.begin(), roots.end());
  const auto is_searched = [&](fs::path path) {
    while (!given.contains(path) && path.has_relative_path()) path = path.parent_path();
    return given.contains(path);
  };
  // The folders below one folder are neighbours in the map.
  const auto holds_one_run = [&](const fs::path& above) {
    const auto second = std::next(folders.lower_bound(above));
    return second == folders.end() || !is_within(second->first, above);
  };
  for (const fs::path& folder : paths_of(folders)) {
    for (fs::path above = folder; above.has_relative_path() && is_searched(above) && holds_one_run(above);
         above = above.parent_path()) {
      if (!find_card(above)) continue;
      merge_folder(folders, folder, above);
      break;
    }
  }
}

// Whether it has no input, and no file that may be a damaged trace.
bool holds_only_other_formats(const RunFolder& folder) {
  return folder.traces.empty() && folder.dumps.empty() && folder.logs.empty() && folder.benchmarks.empty() &&
         std::ranges::all_of(folder.rejected, [](const SourceFile* file) {
           const parse::Rejection::Kind kind = file->ingested.rejection.kind;
           return (kind == parse::Rejection::kForeign || kind == parse::Rejection::kOtherTrace) &&
                  !file->input.given && !contains(lowercase(file->path().filename().string()), "trace");
         });
}

// A job keeps other files for each rank too, as in `memory/rank0.json`. Those are no run that failed.
void drop_namesakes(RunFolders& folders) {
  std::set<fs::path> jobs;
  for (const auto& [path, content] : folders) {
    if (content.traces.empty()) continue;
    jobs.insert(path);
    if (is_section_of_job(path)) jobs.insert(path.parent_path());
  }
  std::erase_if(folders, [&](const auto& entry) {
    const auto& [path, content] = entry;
    return jobs.contains(path.parent_path()) && holds_only_other_formats(content) && !find_card(path);
  });
}

bool must_be_reported(const SourceFile& file, const std::set<std::string>& trace_patterns) {
  const parse::Rejection::Kind kind = file.ingested.rejection.kind;
  if (file.input.given || kind == parse::Rejection::kBrokenTrace || kind == parse::Rejection::kUnconverted)
    return true;
  if (kind == parse::Rejection::kCompanion) return false;
  return named_like_trace(file.path()) || trace_patterns.contains(name_pattern(file.path())) ||
         (kind == parse::Rejection::kUnreadable && named_like_input(file.path()));
}

// Without NCCL_DEBUG, a job that goes well writes no line of NCCL's. Its log is still known beside that of
// one that went wrong, by its name or its first line.
std::set<const SourceFile*> add_quiet_logs(std::span<const SourceFile> files, RunFolders& folders) {
  std::set<std::pair<fs::path, uint64_t>> likenesses;
  const auto likenesses_of = [](const SourceFile& file) {
    return std::array{std::pair(file.path().parent_path(), file.ingested.log->header.opening),
                      std::pair(file.path().parent_path(), hash_text(name_pattern(file.path())))};
  };
  for (const auto& [path, folder] : folders) {
    if (!folder.traces.empty() || !folder.dumps.empty()) continue;
    for (const SourceFile* log : folder.logs)
      std::ranges::copy(likenesses_of(*log), std::inserter(likenesses, likenesses.end()));
  }
  std::set<const SourceFile*> added;
  for (const SourceFile& file : files) {
    if (!file.ingested.log || file.ingested.is_usable()) continue;
    if (std::ranges::none_of(likenesses_of(file), [&](const auto& one) { return likenesses.contains(one); }))
      continue;
    folders[file.path().parent_path()].logs.push_back(&file);
    added.insert(&file);
  }
  return added;
}

RunFolders file_by_folder(std::span<const SourceFile> files) {
  RunFolders folders;
  // By the folder above, to reach across rank0/ and rank1/.
  std::map<fs::path, std::set<std::string>> trace_patterns;
  for (const SourceFile& file : files) {
    if (!file.ingested.is_usable()) continue;
    RunFolder& folder = folders[file.path().parent_path()];
    if (file.ingested.log) {
      (file.ingested.log->benchmarks.empty() ? folder.logs : folder.benchmarks).push_back(&file);
      continue;
    }
    (file.ingested.header ? folder.traces : folder.dumps).push_back(&file);
    trace_patterns[file.path().parent_path().parent_path()].insert(name_pattern(file.path()));
  }
  const std::set<const SourceFile*> quiet_logs = add_quiet_logs(files, folders);
  for (const SourceFile& file : files) {
    const fs::path folder = file.path().parent_path();
    if (file.ingested.is_usable() || quiet_logs.contains(&file) ||
        !must_be_reported(file, trace_patterns[folder.parent_path()])) {
      continue;
    }
    std::error_code ignored;
    folders[fs::is_directory(file.path(), ignored) ? file.path() : folder].rejected.push_back(&file);
  }
  return folders;
}

}  // namespace

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

fs::path common_folder(std::span<const SourceFile* const> files) {
  fs::path folder = files.front()->path().parent_path();
  for (const SourceFile* file : files) {
    while (folder.has_relative_path() && !is_within(file->path(), folder)) folder = folder.parent_path();
  }
  return folder;
}

std::vector<fs::path> run_folders_within(const fs::path& job, const RunFolders& folders) {
  std::vector<fs::path> within;
  for (auto entry = folders.lower_bound(job); entry != folders.end() && is_within(entry->first, job); ++entry)
    within.push_back(entry->first);
  return within;
}

void merge_folder(RunFolders& folders, const fs::path& from, const fs::path& into) {
  if (from == into) return;
  RunFolder moved = std::move(folders.extract(from).mapped());
  for (const auto files : kFileLists) append(folders[into].*files, std::move(moved.*files));
}

RunFolders find_run_folders(std::span<const SourceFile> files, std::span<const fs::path> roots) {
  RunFolders folders = file_by_folder(files);
  merge_named_parts(folders);
  merge_host_parts(folders);
  merge_record_shares(folders);
  merge_named_parts(folders);  // for iteration_10/HOST/
  merge_named_hosts(folders);
  drop_namesakes(folders);
  merge_capture_folders(folders, roots);
  merge_sections(folders, roots);
  merge_attachments(folders);
  merge_into_card_folders(folders, roots);
  add_unread_traces(files, folders);

  const auto by_path = [](const SourceFile* file) -> const std::string& { return file->input.path; };
  for (auto& [path, folder] : folders) {
    for (const auto list : kFileLists) std::ranges::stable_sort(folder.*list, {}, by_path);
  }
  return folders;
}

}  // namespace lockstep::pipeline
