#include "pipeline/filing.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <set>

#include "core/hash.h"
#include "pipeline/file_names.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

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

}  // namespace lockstep::pipeline
