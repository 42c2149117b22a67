#include "pipeline/host_files.h"

#include <fmt/core.h>

#include <set>

#include "core/algorithms.h"
#include "core/text.h"
#include "pipeline/file_names.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

// XLA's times start at 0 in each capture, so its captures are laid this far apart.
constexpr Nanos kGapBetweenCaptures = 1s;

struct File {
  fs::path path;
  std::vector<Capture> parts;
  Interval span{Nanos::max(), Nanos::min()};
  std::string node_name;  // see without_node

  [[nodiscard]] const Capture& first() const { return parts.front(); }
  [[nodiscard]] bool is_damaged() const {
    return std::ranges::any_of(parts, [](const Capture& part) { return !part.header().damage.empty(); });
  }
};

using Series = std::vector<File*>;  // in order of time
using SeriesOfJob = std::vector<Series>;

// Whole ones first, since the first of two rivals is kept.
std::vector<File> files_of(std::span<const SourceFile* const> traces) {
  std::vector<File> files;
  for (const auto parts : chunks_by(traces, [](const SourceFile* part) { return part->input.path; })) {
    File& file = files.emplace_back(File{.path = parts.front()->path()});
    file.node_name = without_node(file.path);
    for (const SourceFile* part : parts) {
      const Capture& capture = file.parts.emplace_back(Capture{.file = part,
                                                               .time_base = part->ingested.header->time_base,
                                                               .pattern = name_pattern(file.path),
                                                               .host = host_of_part(*part)});
      file.span = {std::min(file.span.begin, capture.span().begin),
                   std::max(file.span.end, capture.span().end)};
    }
  }
  std::ranges::stable_sort(files, {}, [](const File& file) {
    return std::tuple(file.is_damaged(), file.first().host.empty(), natural_key(file.path.string()));
  });

  std::set<uint64_t> seen;
  std::erase_if(files, [&](const File& file) {
    uint64_t content = 0;
    for (const Capture& part : file.parts)
      content = hash_combine(content, part.header().fingerprint, part.time_base.count());
    return !seen.insert(content).second && !file.is_damaged();
  });
  return files;
}

Exclusion exclude_rival(const File& file, const File& kept) {
  return exclude(file.first(),
                 fmt::format("{} is also a trace of the same ranks at the same time. Remove one of "
                             "the two, or give each job a folder of its own.",
                             kept.path.lexically_relative(file.path.parent_path()).string()));
}

// The captures of one window, on whichever host, start together.
void lay_in_turn(const SeriesOfJob& job) {
  std::map<std::string, std::vector<File*>> by_folder;
  std::vector<std::vector<File*>> windows;
  for (const Series& series : job) {
    windows.resize(std::max(windows.size(), series.size()));
    for (size_t i = 0; i < series.size(); ++i) {
      windows[i].push_back(series[i]);
      by_folder[natural_key(series[i]->path.parent_path().string())].push_back(series[i]);
    }
  }
  // Folders tell better when a host lacks a capture, unless each host has dated its own.
  const auto has_a_folder_each = [](const Series& series) {
    return std::ranges::adjacent_find(
               series, {}, [](const File* file) { return file->path.parent_path(); }) == series.end();
  };
  if (by_folder.size() == windows.size() && std::ranges::all_of(job, has_a_folder_each))
    windows = project(by_folder, [](const auto& entry) { return entry.second; });

  Nanos begin{};
  for (const std::vector<File*>& window : windows) {
    Nanos length{};
    for (File* file : window) {
      length = std::max(length, file->span.end);
      for (Capture& part : file->parts) part.time_base += begin;
    }
    begin += length + kGapBetweenCaptures;
  }
}

// With no date in the files, only their names tell: a series is named after its host, and hosts are named
// alike.
std::vector<SeriesOfJob> sort_xla_files(std::vector<File>& files, bool has_card,
                                        std::vector<Exclusion>& excluded) {
  std::map<std::string, std::map<std::pair<TraceRank, std::string>, Series>> named;
  std::map<fs::path, const File*> by_stem;
  for (File& file : files) {
    if (const auto [kept, is_new] = by_stem.try_emplace(file.path.parent_path() / stem_of(file.path), &file);
        !is_new) {
      excluded.push_back(exclude_rival(file, *kept->second));
      continue;
    }
    const std::string host = without_step(file.path);
    std::string job;
    if (!has_card && !is_profile_session(file.path.parent_path()))
      job = numbers_a_run(file.path) ? host : name_pattern(host);
    named[job][{stated_rank(file.path), natural_key(host)}].push_back(&file);
  }
  return project(named, [](const auto& entry) {
    SeriesOfJob job = project(entry.second, [](const auto& of_host) { return of_host.second; });
    for (Series& series : job)
      std::ranges::sort(series, {}, [](const File* file) { return natural_key(file->path.string()); });
    lay_in_turn(job);
    return job;
  });
}

enum class Kinship : uint8_t { kNone, kSuccessor, kRival };

// Of two files with a process id and a host in common. Containers reuse both, and the host may be unknown.
Kinship kinship_of(const File& file, const File& other) {
  const bool names_other_node = !file.node_name.empty() && file.node_name == other.node_name &&
                                stem_of(file.path) != stem_of(other.path);
  if (names_other_node) return Kinship::kNone;
  if (file.span.overlaps(other.span)) {
    const bool same_session = !file.first().host.empty() || file.first().time_base == other.first().time_base;
    return same_session ? Kinship::kRival : Kinship::kNone;
  }
  const bool filed_together =
      file.first().pattern == other.first().pattern || file.path.parent_path() != other.path.parent_path();
  return filed_together ? Kinship::kSuccessor : Kinship::kNone;
}

std::vector<Series> find_nsight_series(std::vector<File>& files, std::vector<Exclusion>& excluded) {
  std::vector<Series> all;
  std::map<std::pair<std::string, std::string>, std::set<size_t>> by_process;  // by host and id
  for (File& file : files) {
    std::set<size_t> candidates;
    for (const Capture& part : file.parts) {
      const std::set<size_t>& known = by_process[{part.host, part.header().process}];
      candidates.insert(known.begin(), known.end());
    }
    size_t row = all.size();
    const File* rival = nullptr;
    for (const size_t candidate : candidates) {
      const auto kinships =
          project(all[candidate], [&](const File* other) { return kinship_of(file, *other); });
      if (const auto at = std::ranges::find(kinships, Kinship::kRival); at != kinships.end())
        rival = all[candidate][at - kinships.begin()];
      if (std::ranges::count(kinships, Kinship::kNone) == 0) row = std::min(row, candidate);
    }
    if (rival != nullptr) {
      excluded.push_back(exclude_rival(file, *rival));
      continue;
    }
    if (row == all.size()) all.emplace_back();
    all[row].push_back(&file);
    for (const Capture& part : file.parts) by_process[{part.host, part.header().process}].insert(row);
  }
  for (Series& series : all) std::ranges::stable_sort(series, {}, &File::span);
  return all;
}

// `earlier` began no later than `file`.
bool ran_beside(const File& file, const File& earlier) {
  const std::string& job_id = file.first().header().job_id;
  const std::string& other_id = earlier.first().header().job_id;
  if (!job_id.empty() && !other_id.empty() && job_id != other_id) return false;
  const bool on_other_clock =
      file.first().host != earlier.first().host && file.first().pattern == earlier.first().pattern;
  return file.span.begin < earlier.span.end + (on_other_clock ? kClockSlack : 0ns);
}

// A process id in a name says nothing of the order of ranks, but launchers fill hosts and devices in turn.
std::string order_of(const Series& series) {
  const File& file = *series.front();
  const TraceHeader& header = file.first().header();
  const std::optional<int64_t> pid = parse_integer(header.process);
  const bool named_by_pid =
      file.node_name.empty() && pid && std::ranges::count(numbers_in(file.path), *pid) > 0;
  return natural_key(named_by_pid
                         ? fmt::format("{} {} {}", header.host, header.device_index.value, header.process)
                         : file.path.string());
}

std::vector<SeriesOfJob> sort_nsight_files(std::vector<File>& files, std::vector<Exclusion>& excluded) {
  std::vector<Series> all = find_nsight_series(files, excluded);
  std::vector<std::pair<const File*, size_t>> in_time;
  for (size_t row = 0; row < all.size(); ++row) {
    for (const File* file : all[row]) in_time.emplace_back(file, row);
  }
  std::ranges::stable_sort(in_time, {}, [](const auto& entry) { return entry.first->span; });

  DisjointSets jobs(all.size());
  // What names say is believed, whatever the clocks do.
  std::map<std::pair<fs::path, std::string>, size_t> by_node_name;
  auto latest = in_time.front();
  for (const auto& [file, row] : in_time) {
    if (ran_beside(*file, *latest.first)) jobs.join(row, latest.second);
    if (file->span.end > latest.first->span.end) latest = {file, row};
    if (!file->node_name.empty())
      jobs.join(row,
                by_node_name.try_emplace({file->path.parent_path(), file->node_name}, row).first->second);
  }
  std::map<size_t, std::multimap<std::string, Series>> ordered;
  for (size_t row = 0; row < all.size(); ++row) ordered[jobs.find(row)].emplace(order_of(all[row]), all[row]);
  return project(ordered, [](const auto& job) {
    return project(job.second, [](const auto& entry) { return entry.second; });
  });
}

// An operation timeline is a whole job.
std::vector<SeriesOfJob> sort_timelines(std::vector<File>& files) {
  std::vector<SeriesOfJob> jobs;
  jobs.reserve(files.size());
  for (File& file : files) jobs.push_back({Series{&file}});
  return jobs;
}

// The captures of each rank of the series. A rank may be missing from a capture in which it did nothing.
std::vector<std::vector<Capture>> ranks_of(const Series& series) {
  using Seat = std::tuple<DeviceIndex, std::string, int>;  // with how many of its like come before it
  std::map<Seat, std::vector<Capture>> seats;
  for (const File* file : series) {
    std::map<std::pair<DeviceIndex, std::string>, int> counts;
    for (const Capture& part : file->parts) {
      const TraceHeader& header = part.header();
      const std::string process = header.profiler == Profiler::kXla ? "" : natural_key(header.process);
      seats[{header.device_index, process, counts[{header.device_index, process}]++}].push_back(part);
    }
  }
  return project(seats, [](const auto& entry) { return entry.second; });
}

RankCaptures number_ranks(const SeriesOfJob& job) {
  RankCaptures ranks;
  std::vector<std::vector<Capture>> unstated;
  for (const Series& series : job) {
    const std::vector<std::vector<Capture>> of_series = ranks_of(series);
    for (const std::vector<Capture>& captures : of_series) {
      TraceRank rank = captures.front().header().rank;
      if (rank == kNoRank && of_series.size() == 1) rank = stated_rank(series.front()->path);
      if (rank == kNoRank || !ranks.try_emplace(rank, captures).second) unstated.push_back(captures);
    }
  }
  TraceRank next(0);
  for (std::vector<Capture>& captures : unstated) {
    while (ranks.contains(next)) ++next.value;
    ranks[next] = std::move(captures);
  }
  for (auto& [rank, captures] : ranks) {
    for (Capture& capture : captures) capture.rank = rank;
  }
  return ranks;
}

}  // namespace

std::string host_of_part(const SourceFile& trace) {
  const TraceHeader& header = *trace.ingested.header;
  return header.host.empty() && header.profiler == Profiler::kXla ? host_in_xla_name(trace.path())
                                                                  : header.host;
}

std::vector<RankCaptures> number_host_files(std::span<const SourceFile* const> traces, bool has_card,
                                            std::vector<Exclusion>& excluded) {
  if (traces.empty()) return {};
  std::vector<File> files = files_of(traces);
  const Profiler profiler = files.front().first().header().profiler;
  if (profiler == Profiler::kTimeline) return project(sort_timelines(files), number_ranks);
  const bool is_xla = profiler == Profiler::kXla;
  return project(is_xla ? sort_xla_files(files, has_card, excluded) : sort_nsight_files(files, excluded),
                 number_ranks);
}

}  // namespace lockstep::pipeline
