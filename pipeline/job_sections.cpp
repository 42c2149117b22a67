#include "pipeline/job_sections.h"

#include <ranges>
#include <set>

#include "core/algorithms.h"
#include "core/profiler_traits.h"
#include "pipeline/file_names.h"
#include "pipeline/folder_card.h"
#include "pipeline/folder_tree.h"
#include "pipeline/host_files.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

// The hosts of a folder that is named for them and has only files of a host's ranks; otherwise none.
std::set<std::string> named_hosts(const fs::path& path, const RunFolder& folder) {
  std::set<std::string> hosts;
  for (const SourceFile* trace : folder.traces) {
    if (!writes_host_files(trace->ingested.header->profiler)) return {};
    const std::string host = host_of_part(*trace);
    hosts.insert(host.empty() ? path.filename().string() : host);
  }
  const auto is_its_name = [&](const SourceFile* trace) { return host_of_part(*trace) == path.filename(); };
  const bool is_named = is_numbered_host(path) || std::ranges::any_of(folder.traces, is_its_name);
  return is_named && !find_card(path) ? hosts : std::set<std::string>();
}

void merge_sections_of(const fs::path& job, std::span<const fs::path> roots, RunFolders& folders) {
  const std::vector<fs::path> within = run_folders_within(job, folders);
  if (within.size() < 2) return;
  std::set<Profiler> profilers;
  int holders_of_dumps = 0;
  for (const fs::path& path : within) {
    const RunFolder& content = folders.at(path);
    std::set<Profiler> own;
    for (const SourceFile* trace : content.traces) own.insert(trace->ingested.header->profiler);
    profilers.merge(own);  // which leaves behind those that it has
    if (!own.empty() || (!content.dumps.empty() && ++holders_of_dumps > 1)) return;
  }
  const auto holds_all_below = [&](const fs::path& root) {
    return root != job && is_within(root, job) && is_within(within.front(), root) &&
           is_within(within.back(), root);
  };
  if (std::ranges::any_of(roots, holds_all_below)) return;
  const bool has_card = find_card(job).has_value();
  const auto is_section = [&](const fs::path& path) {
    if (path == job) return true;
    return (has_card || std::ranges::all_of(path.lexically_relative(job), is_section_of_job)) &&
           !find_card(path);
  };
  if (!std::ranges::all_of(within, is_section)) return;
  for (const fs::path& section : within) merge_folder(folders, section, job);
}

bool holds_only_copies(const RunFolder& folder, const RunFolder& originals) {
  std::set<uint64_t> known;
  for (const SourceFile* trace : originals.traces) known.insert(trace->ingested.header->fingerprint);
  return std::ranges::all_of(folder.traces, [&](const SourceFile* trace) {
    return known.contains(trace->ingested.header->fingerprint);
  });
}

bool is_raw_report(const SourceFile* file) {
  return file->ingested.rejection.kind == parse::Rejection::kUnconverted;
}

bool only_goes_with(const RunFolder& folder, const RunFolder& job) {
  if (has_records(folder)) return false;
  if (!folder.traces.empty()) return holds_only_copies(folder, job);
  return !folder.benchmarks.empty() || std::ranges::all_of(folder.rejected, is_raw_report);
}

void attach_to_traces_above(const fs::path& path, RunFolders& folders) {
  std::vector<fs::path> between{path};
  while (between.size() <= kDeepestPart && between.back().has_relative_path()) {
    const fs::path above = between.back().parent_path();
    const auto job = folders.find(above);
    if (job == folders.end() || job->second.traces.empty()) {
      between.push_back(above);
      continue;
    }
    const auto has_card = [](const fs::path& folder) { return find_card(folder).has_value(); };
    if (only_goes_with(folders.at(path), job->second) && std::ranges::none_of(between, has_card))
      merge_folder(folders, path, above);
    return;
  }
}

// Whether the folder holds only copies of the other's traces, or the reports that those were exported from.
bool repeats(const RunFolder& folder, const RunFolder& other) {
  if (!folder.traces.empty()) return holds_only_copies(folder, other);
  return !folder.rejected.empty() && std::ranges::all_of(folder.rejected, [&](const SourceFile* file) {
    const auto is_export = [&](const SourceFile* trace) {
      return stem_of(trace->path()) == stem_of(file->path());
    };
    return is_raw_report(file) && std::ranges::any_of(other.traces, is_export);
  });
}

void attach_traces_below(const fs::path& path, RunFolders& folders) {
  const std::vector<fs::path> within = run_folders_within(path, folders);
  if (within.size() != 2) return;
  const RunFolder& content = folders.at(path);
  const RunFolder& below = folders.at(within.back());
  const bool has_only_results = content.traces.empty() && !content.benchmarks.empty();
  if (!below.traces.empty() && (has_only_results || repeats(content, below)) && !find_card(within.back()))
    merge_folder(folders, within.back(), path);
}

}  // namespace

void merge_named_hosts(RunFolders& folders) {
  struct Siblings {
    std::vector<fs::path> paths;
    std::set<std::string> hosts;
    bool repeat_a_host = false;
  };
  std::map<fs::path, Siblings> by_parent;
  for (const auto& [path, folder] : folders) {
    std::set<std::string> hosts = named_hosts(path, folder);
    if (hosts.empty()) continue;
    Siblings& siblings = by_parent[path.parent_path()];
    siblings.paths.push_back(path);
    siblings.hosts.merge(hosts);
    siblings.repeat_a_host = siblings.repeat_a_host || !hosts.empty();
  }
  for (const auto& [job, siblings] : std::views::reverse(by_parent)) {
    if (siblings.paths.size() < 2 || siblings.repeat_a_host) continue;
    for (const fs::path& path : siblings.paths) merge_folder(folders, path, job);
  }
}

void merge_sections(RunFolders& folders, std::span<const fs::path> roots) {
  for (const fs::path& job : possible_jobs(paths_of(folders), Reach::kAtOrAbove))
    merge_sections_of(job, roots, folders);
}

void merge_attachments(RunFolders& folders) {
  const std::vector<fs::path> paths = paths_of(folders);
  for (const fs::path& path : std::views::reverse(paths)) {
    if (folders.contains(path)) attach_traces_below(path, folders);
    if (folders.contains(path)) attach_to_traces_above(path, folders);
  }
}

}  // namespace lockstep::pipeline
