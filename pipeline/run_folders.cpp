#include "pipeline/run_folders.h"

#include <algorithm>
#include <set>

#include "core/algorithms.h"
#include "pipeline/file_names.h"
#include "pipeline/folder_card.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using Folders = std::map<fs::path, RunFolder>;

// Hosts' clocks may be this far apart.
constexpr Nanos kClockSlack = 1min;

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

void merge(Folders& folders, const fs::path& from, const fs::path& into) {
  if (from == into) return;
  RunFolder moved = std::move(folders.extract(from).mapped());
  append(folders[into].traces, std::move(moved.traces));
  append(folders[into].rejected, std::move(moved.rejected));
}

std::vector<fs::path> paths_of(const Folders& folders) {
  return project(folders, [](const auto& entry) { return entry.first; });
}

void merge_named_parts(Folders& folders) {
  for (const fs::path& part : paths_of(folders)) {
    fs::path job = part;
    while (is_part_of_job(job) && !find_card(job)) job = job.parent_path();
    merge(folders, part, job);
  }
}

// Whether the folders hold different ranks of one job, recorded at one time.
bool share_a_job(std::span<const fs::path> siblings, const Folders& folders) {
  std::map<TraceRank, const fs::path*> homes;
  std::set<int32_t> world_sizes;
  std::vector<Nanos> first_begins;
  for (const fs::path& sibling : siblings) {
    Nanos first_begin = Nanos::max();
    for (const SourceFile* trace : folders.at(sibling).traces) {
      const TraceHeader& header = *trace->ingested.header;
      if (header.cut_short) continue;  // it may have lost its rank and time base
      if (header.rank == kNoRank || homes.try_emplace(header.rank, &sibling).first->second != &sibling)
        return false;
      world_sizes.insert(header.world_size);
      first_begin = std::min(first_begin, header.time_base + header.span.begin);
    }
    if (first_begin != Nanos::max()) first_begins.push_back(first_begin);
  }
  return first_begins.size() >= 2 && world_sizes.size() == 1 &&
         std::ranges::max(first_begins) - std::ranges::min(first_begins) <= kClockSlack &&
         std::ranges::none_of(siblings,
                              [](const fs::path& sibling) { return find_card(sibling).has_value(); });
}

void merge_host_parts(Folders& folders) {
  std::map<fs::path, std::vector<fs::path>> children;
  for (const fs::path& folder : paths_of(folders)) children[folder.parent_path()].push_back(folder);
  for (const auto& [parent, siblings] : children) {
    if (!share_a_job(siblings, folders)) continue;
    for (const fs::path& sibling : siblings) merge(folders, sibling, parent);
  }
}

void merge_into_card_folders(Folders& folders, std::span<const fs::path> roots) {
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
      merge(folders, folder, above);
      break;
    }
  }
}

bool must_be_reported(const SourceFile& file, const std::set<std::string>& trace_patterns) {
  const parse::Rejection::Kind kind = file.ingested.rejection.kind;
  if (file.input.given || kind == parse::Rejection::kBrokenTrace) return true;
  if (kind == parse::Rejection::kCompanion) return false;
  // Little but traces is kept as compressed JSON.
  const bool packed_json = file.input.path.ends_with(".json.gz") || file.input.path.ends_with(".json.zst");
  return named_like_trace(file.path()) || trace_patterns.contains(name_pattern(file.path())) ||
         (packed_json && kind == parse::Rejection::kUnreadable);
}

}  // namespace

Folders find_run_folders(std::span<const SourceFile> files, std::span<const fs::path> roots) {
  Folders folders;
  std::map<fs::path, std::set<std::string>>
      trace_patterns;  // by the folder above, to reach across rank0/, rank1/
  for (const SourceFile& file : files) {
    if (!file.ingested.header) continue;
    folders[file.path().parent_path()].traces.push_back(&file);
    trace_patterns[file.path().parent_path().parent_path()].insert(name_pattern(file.path()));
  }
  for (const SourceFile& file : files) {
    const fs::path folder = file.path().parent_path();
    if (file.ingested.header || !must_be_reported(file, trace_patterns[folder.parent_path()])) continue;
    std::error_code ignored;
    folders[fs::is_directory(file.path(), ignored) ? file.path() : folder].rejected.push_back(&file);
  }

  merge_named_parts(folders);
  merge_host_parts(folders);
  merge_named_parts(folders);  // for iteration_10/HOST/
  merge_into_card_folders(folders, roots);

  const auto by_path = [](const SourceFile* file) -> const std::string& { return file->input.path; };
  for (auto& [path, folder] : folders) {
    std::ranges::sort(folder.traces, {}, by_path);
    std::ranges::sort(folder.rejected, {}, by_path);
  }
  return folders;
}

}  // namespace lockstep::pipeline
