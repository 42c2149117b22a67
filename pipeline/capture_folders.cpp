#include "pipeline/capture_folders.h"

#include <ranges>

#include "pipeline/folder_card.h"
#include "pipeline/folder_tree.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

using Process = std::tuple<TraceRank, std::string, std::string>;  // with its host and id
using Recordings = std::map<Process, std::vector<const TraceHeader*>>;

Recordings recordings_in(const RunFolder& folder) {
  Recordings recordings;
  for (const SourceFile* trace : folder.traces) {
    const TraceHeader& header = *trace->ingested.header;
    if (header.profiler == Profiler::kKineto)
      recordings[{header.rank, header.host, header.process}].push_back(&header);
  }
  return recordings;
}

// One process cannot have recorded both.
bool are_rivals(const TraceHeader& a, const TraceHeader& b) {
  return a.fingerprint != b.fingerprint && a.span.shifted(a.time_base).overlaps(b.span.shifted(b.time_base));
}

bool hold_the_same_processes(std::span<const fs::path> paths, const RunFolders& folders) {
  Recordings all = recordings_in(folders.at(paths.front()));
  for (const fs::path& path : paths.subspan(1)) {
    const Recordings more = recordings_in(folders.at(path));
    if (more.empty() || !std::ranges::equal(std::views::keys(more), std::views::keys(all))) return false;
    for (const auto& [process, headers] : more) {
      std::vector<const TraceHeader*>& known = all.at(process);
      const auto is_rival = [](const TraceHeader* a, const TraceHeader* b) { return are_rivals(*a, *b); };
      if (std::ranges::find_first_of(headers, known, is_rival) != headers.end()) return false;
      known.insert(known.end(), headers.begin(), headers.end());
    }
  }
  return true;
}

}  // namespace

void merge_capture_folders(RunFolders& folders, std::span<const fs::path> roots) {
  for (const fs::path& job : possible_jobs(paths_of(folders), Reach::kAbove)) {
    const std::vector<fs::path> within = run_folders_within(job, folders);
    const auto is_searched = [&](const fs::path& root) { return is_within(job, root); };
    const auto has_own_card = [&](const fs::path& path) { return path != job && find_card(path); };
    if (within.size() < 2 || !hold_the_same_processes(within, folders) ||
        std::ranges::none_of(roots, is_searched) || !find_card(job) ||
        std::ranges::any_of(within, has_own_card)) {
      continue;
    }
    for (const fs::path& path : within) merge_folder(folders, path, job);
  }
}

}  // namespace lockstep::pipeline
