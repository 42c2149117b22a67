#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <vector>

#include "core/algorithms.h"
#include "pipeline/run_folders.h"

// What the rules that merge folders have in common.
namespace lockstep::pipeline {

inline bool has_records(const RunFolder& folder) { return !folder.dumps.empty() || !folder.logs.empty(); }

inline bool has_usable_files(const RunFolder& folder) {
  return !folder.traces.empty() || has_records(folder) || !folder.benchmarks.empty();
}

inline std::vector<std::filesystem::path> paths_of(const RunFolders& folders) {
  return project(folders, [](const auto& entry) { return entry.first; });
}

enum class Reach : uint8_t { kAbove, kAtOrAbove };

// The folders that may be the job of one of the `parts`. Each comes before those above it, since the nearest
// is to be tried first.
inline std::vector<std::filesystem::path> possible_jobs(std::span<const std::filesystem::path> parts,
                                                        Reach reach) {
  std::set<std::filesystem::path> jobs;
  for (std::filesystem::path folder : parts) {
    if (reach == Reach::kAtOrAbove) jobs.insert(folder);
    for (int level = 0; level < kDeepestPart; ++level) jobs.insert(folder = folder.parent_path());
  }
  return {jobs.rbegin(), jobs.rend()};
}

}  // namespace lockstep::pipeline
