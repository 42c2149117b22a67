#include "pipeline/dump_sets.h"

#include <optional>

#include "core/algorithms.h"
#include "pipeline/file_names.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

// Where no dump states the job's size, larger numbers in names are taken for process ids or times.
constexpr int64_t kLargestLoneRank = 8191;
constexpr int64_t kRanksPerSibling = 8;
constexpr int64_t kSmallestUsualPid = 1024;

struct NamedDump {
  const SourceFile* file = nullptr;
  TraceRank rank = kNoRank;
  std::vector<int64_t> numbers;  // in its name; once it has a rank, all but that

  [[nodiscard]] const std::optional<RecordHeader>& header() const { return file->ingested.dump; }
};

// Which of the numbers in the names is the rank: the one that varies most and fits the job, and the last
// such. Process ids vary as much. So where no dump states the job's size, ranks are known by running from 0.
std::optional<size_t> place_of_rank(std::span<const NamedDump> alike) {
  int64_t world_size = 0;
  for (const NamedDump& dump : alike) {
    if (dump.header() && dump.header()->world_size > 0) world_size = dump.header()->world_size;
  }
  const int64_t limit =
      world_size > 0 ? world_size : std::max(kLargestLoneRank + 1, kRanksPerSibling * std::ssize(alike));
  std::optional<size_t> best;
  std::tuple<bool, bool, int64_t, int64_t> best_merit;
  for (size_t place = 0; place < alike.front().numbers.size(); ++place) {
    std::vector<int64_t> values =
        project(alike, [place](const NamedDump& dump) { return dump.numbers[place]; });
    sort_unique(values);
    if (values.back() >= std::min<int64_t>(limit, kMaxRanks)) continue;
    const int64_t count = std::ssize(values);
    const bool is_small =
        world_size > 0 || values.back() < std::max(kSmallestUsualPid, kRanksPerSibling * count);
    const int64_t skipped = world_size > 0 || count == 1 ? 0 : values.back() + 1 - count;
    const std::tuple merit(count > 1, is_small, count, -skipped);
    if (best && merit < best_merit) continue;
    best = place;
    best_merit = merit;
  }
  return best;
}

// What tells the file from its siblings: its stem or, if that has no number, the folders below `top` too.
std::string telling_name(const fs::path& file, const fs::path& top) {
  std::string name;
  if (numbers_in(stem_of(file)).empty() && stated_rank(file) == kNoRank) {
    for (fs::path folder = file.parent_path(); folder != top && is_within(folder, top);
         folder = folder.parent_path()) {
      if (!is_part_of_job(folder)) name.insert(0, folder.filename().string() + ' ');
    }
  }
  return name + stem_of(file);
}

void assign_ranks(std::span<NamedDump> alike) {
  const std::optional<size_t> place = place_of_rank(alike);
  // The "rank16" of "lora_rank16_0" and "lora_rank16_1" is none.
  const auto has_rank_zero = [&](const NamedDump& dump) { return dump.numbers[*place] == 0; };
  const auto states_another = [&](const NamedDump& dump) { return dump.rank != alike.front().rank; };
  const bool overruled = place && alike.front().rank.value > 0 &&
                         std::ranges::none_of(alike, states_another) && alike.size() > 1 &&
                         std::ranges::count_if(alike, has_rank_zero) == 1;
  for (NamedDump& dump : alike) {
    if (place && (dump.rank == kNoRank || overruled)) dump.rank = TraceRank::at(dump.numbers[*place]);
    const bool is_at_place = place && dump.numbers[*place] == dump.rank.value;
    const auto used = is_at_place ? dump.numbers.begin() + static_cast<ptrdiff_t>(*place)
                                  : std::ranges::find(dump.numbers, dump.rank.value);
    if (used != dump.numbers.end()) dump.numbers.erase(used);
    if (dump.header() && dump.header()->rank != kNoRank) dump.rank = dump.header()->rank;
  }
}

auto progress_of(const SourceFile* file) {
  const RecordHeader& header = *file->ingested.dump;
  return std::tuple(header.last_seen, header.calls, header.finished_calls);
}

void add(DumpSet& set, TraceRank rank, const SourceFile* file) {
  set.least_world_size = std::max(set.least_world_size, rank.value + 1);
  const std::optional<RecordHeader>& header = file->ingested.dump;
  if (!header) {
    set.damaged.try_emplace(rank, file);
    return;
  }
  set.world_size = std::max(set.world_size, header->world_size);
  set.least_world_size = std::max(set.least_world_size, header->least_world_size);
  const SourceFile*& kept = set.dumps[rank];
  if (kept == nullptr || progress_of(kept) < progress_of(file)) kept = file;
}

bool is_same_job(const DumpSet& job, const DumpSet& part) {
  if (job.world_size != 0 && part.world_size != 0 && job.world_size != part.world_size) return false;
  return std::ranges::all_of(part.dumps, [&](const auto& entry) {
    const auto rival = job.dumps.find(entry.first);
    return rival == job.dumps.end() || progress_of(rival->second) == progress_of(entry.second);
  });
}

// Names may also differ by a host, a process or a time, so the sets that complement each other are joined.
void join(std::vector<DumpSet>& jobs, const DumpSet& part) {
  const auto found = std::ranges::find_if(jobs, [&](const DumpSet& job) { return is_same_job(job, part); });
  DumpSet& job = found == jobs.end() ? jobs.emplace_back() : *found;
  for (const auto& [rank, file] : part.dumps) add(job, rank, file);
  for (const auto& [rank, file] : part.damaged) add(job, rank, file);
}

}  // namespace

std::vector<DumpSet> find_dump_sets(const RunFolder& folder, std::vector<Exclusion>& excluded) {
  if (folder.dumps.empty()) return {};
  std::map<std::pair<std::string, size_t>, std::vector<NamedDump>> by_pattern;
  const fs::path top = common_folder(folder.dumps);
  const auto file_by_name = [&](const SourceFile* file, bool opens_pattern) {
    const std::string stem = telling_name(file->path(), top);
    std::vector<int64_t> numbers = numbers_in(stem);
    const std::pair pattern(name_pattern(stem), numbers.size());
    if (opens_pattern || by_pattern.contains(pattern))
      by_pattern[pattern].push_back({file, stated_rank(file->path()), std::move(numbers)});
  };
  for (const SourceFile* file : folder.dumps) file_by_name(file, true);
  for (const SourceFile* file : folder.rejected) file_by_name(file, false);

  std::vector<DumpSet> jobs;
  for (auto& [pattern, alike] : by_pattern) {
    assign_ranks(alike);
    std::map<std::vector<int64_t>, DumpSet> by_other_numbers;
    for (const NamedDump& dump : alike) {
      if (dump.rank != kNoRank) {
        add(by_other_numbers[dump.numbers], dump.rank, dump.file);
      } else if (dump.header()) {
        excluded.push_back({dump.file,
                            "left out, because neither the dump nor its name gives a rank. Put the rank in "
                            "its name, as in fr_trace_3."});
      }
    }
    for (const auto& [numbers, part] : by_other_numbers) join(jobs, part);
  }
  std::erase_if(jobs, [](const DumpSet& job) { return job.dumps.empty(); });
  return jobs;
}

}  // namespace lockstep::pipeline
