#include "pipeline/run_folders.h"

#include <algorithm>
#include <set>

#include "core/algorithms.h"
#include "core/text.h"
#include "pipeline/capture_folders.h"
#include "pipeline/file_names.h"
#include "pipeline/filing.h"
#include "pipeline/folder_card.h"
#include "pipeline/folder_tree.h"
#include "pipeline/job_sections.h"
#include "pipeline/record_folders.h"
#include "pipeline/trace_folders.h"
#include "pipeline/unread_traces.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

constexpr std::array kFileLists{&RunFolder::traces, &RunFolder::dumps, &RunFolder::logs,
                                &RunFolder::benchmarks, &RunFolder::rejected};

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
  return !has_usable_files(folder) && std::ranges::all_of(folder.rejected, [](const SourceFile* file) {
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
  merge_trace_shares(folders);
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
