#include "pipeline/unread_traces.h"

#include <algorithm>
#include <set>

#include "core/algorithms.h"
#include "pipeline/file_names.h"
#include "pipeline/folder_card.h"
#include "pipeline/folder_tree.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

// The nearest folder at or above `folder` that holds any job decides. It is a job's own if it is one, holds
// only one, or has one's traces right beside `folder`. Otherwise it is a collection.
bool goes_with_a_job(const fs::path& folder, const RunFolders& folders) {
  for (fs::path above = folder;; above = above.parent_path()) {
    std::vector<fs::path> jobs = run_folders_within(above, folders);
    std::erase_if(jobs, [&](const fs::path& job) { return !has_usable_files(folders.at(job)); });
    const auto is_near = [&](const fs::path& job) {
      return job == above || (job.parent_path() == above && !folders.at(job).traces.empty());
    };
    if (!jobs.empty()) return above == folder || jobs.size() == 1 || std::ranges::any_of(jobs, is_near);
    if (!above.has_relative_path()) return false;
  }
}

}  // namespace

void add_unread_traces(std::span<const SourceFile> files, RunFolders& folders) {
  std::set<const SourceFile*> reported;
  for (const auto& [path, folder] : folders) reported.insert(folder.rejected.begin(), folder.rejected.end());
  std::map<fs::path, std::vector<const SourceFile*>> unread;
  for (const SourceFile& file : files) {
    const parse::Rejection::Kind kind = file.ingested.rejection.kind;
    if ((kind == parse::Rejection::kCompanion || kind == parse::Rejection::kOtherTrace) &&
        !file.ingested.is_usable() && !reported.contains(&file)) {
      unread[file.path().parent_path()].push_back(&file);
    }
  }
  for (auto& [path, own] : unread) {
    if (goes_with_a_job(path, folders)) continue;
    fs::path job = path;
    while (is_part_of_job(job) && !find_card(job)) job = job.parent_path();
    append(folders[job].rejected, std::move(own));
  }
}

}  // namespace lockstep::pipeline
