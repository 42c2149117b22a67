#include "pipeline/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/algorithms.h"
#include "core/text.h"
#include "pipeline/file_names.h"
#include "pipeline/folder_card.h"
#include "pipeline/hosts_file.h"
#include "pipeline/jobs.h"
#include "stages/parse/byte_source.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxHostsBytes = size_t{64} << 20;

std::string last_components(const fs::path& path, size_t count) {
  const std::vector<fs::path> components(std::next(path.begin()), path.end());
  fs::path tail;
  for (const fs::path& component : std::span(components).last(std::min(count, components.size())))
    tail /= component;
  return tail.empty() ? "root" : valid_utf8(tail.string());
}

// Each folder's own name, with as many of its parents as it takes to tell it from the others.
std::vector<std::string> unique_names(std::span<const fs::path> folders) {
  std::vector<std::string> names(folders.size());
  for (size_t depth = 1; std::ranges::count(names, "") > 0; ++depth) {
    std::map<std::string, int> uses;
    for (const fs::path& folder : folders) ++uses[last_components(folder, depth)];
    for (size_t i = 0; i < folders.size(); ++i) {
      const std::string name = last_components(folders[i], depth);
      const bool is_whole_path = name == last_components(folders[i], depth + 1);
      if (names[i].empty() && (uses[name] == 1 || is_whole_path)) names[i] = name;
    }
  }
  return names;
}

// What the names of the job's files have in common, as whole words; failing that, the first of them.
std::string common_stem(const Job& job) {
  const std::string first = stem_of(job.ranks.begin()->second.front().file->path());
  size_t length = first.size();
  bool all_equal = true;
  for (const auto& [rank, captures] : job.ranks) {
    for (const Capture& capture : captures) {
      const std::string stem = stem_of(capture.file->path());
      length = std::min<size_t>(length, std::ranges::mismatch(first, stem).in1 - first.begin());
      all_equal = all_equal && stem == first;
    }
  }
  if (all_equal) return valid_utf8(first);
  std::string_view common = std::string_view(first).substr(0, length);
  while (!common.empty() && is_digit(common.back())) common.remove_suffix(1);
  const auto drop_separators = [&common] { common = common.substr(0, common.find_last_not_of("-_. ") + 1); };
  drop_separators();
  if (common.ends_with("rank")) common.remove_suffix(4);
  drop_separators();
  return valid_utf8(common.empty() ? first : common);
}

class ManifestBuilder {
 public:
  ManifestBuilder(const fs::path& folder, const Job& job) : folder_(folder), job_(job) {}

  Manifest build(const std::optional<FolderCard>& card) && {
    RunResult& run = manifest_.run;
    if (!job_.ranks.empty()) run.captured_at = Nanos::max();
    for (const auto& [rank, captures] : job_.ranks)
      run.captured_at = std::min(run.captured_at, captures.front().span().begin);
    for (const auto& [rank, captures] : job_.ranks) add_rank(rank, captures);
    run.ranks_read = manifest_.roster.size();
    run.world_size = manifest_.roster.world_size;
    add_listed_hosts();

    for (const Exclusion& exclusion : job_.excluded) add_problem(exclusion.file->path(), exclusion.message);
    if (card) run.card = card->reading.card;
    if (card && !card->reading.error.empty()) add_problem(card->path, card->reading.error);
    std::ranges::sort(run.problems);
    run.status =
        job_.ranks.empty() ? Status::kFailed : (run.problems.empty() ? Status::kOk : Status::kPartial);
    return std::move(manifest_);
  }

 private:
  // Relative, so that no home directory is stored and a moved run gives the same result.
  [[nodiscard]] std::string stored_name(const fs::path& file) const {
    return valid_utf8(file.lexically_relative(folder_).string());
  }

  void add_problem(const fs::path& file, std::string_view message) {
    manifest_.run.problems.push_back({stored_name(file), valid_utf8(message)});
  }

  void add_rank(TraceRank rank, std::span<const Capture> captures) {
    RunResult& run = manifest_.run;
    RankSource& source = manifest_.ranks.emplace_back(RankSource{.rank = rank});
    std::string& host = manifest_.roster.hosts[rank];
    for (const Capture& capture : captures) {
      const TraceHeader& header = capture.header();
      const SourceFile& file = *capture.file;
      source.captures.push_back({file.input.path, file.ingested.digest, capture.time_base - run.captured_at,
                                 header.device_events > 0});
      source.events += header.events;
      run.inputs.push_back(
          {stored_name(file.path()), rank, file.ingested.digest, header.events, header.dropped_events});
      run.fingerprint = hash_combine(run.fingerprint, rank.value, header.fingerprint);
      if (run.device.empty()) run.device = header.device;
      if (host.empty()) host = header.host.empty() ? host_in_name(file.path(), header.process) : header.host;
      if (!header.damage.empty()) add_problem(file.path(), header.damage);
      manifest_.roster.world_size =
          std::max({manifest_.roster.world_size, header.world_size, rank.value + 1});
    }
  }

  // For the ranks whose traces name no host.
  void add_listed_hosts() {
    const fs::path file = folder_ / kHostsFile;
    std::error_code ignored;
    const auto lacks_host = [](const auto& entry) { return entry.second.empty(); };
    if (std::ranges::none_of(manifest_.roster.hosts, lacks_host) || !fs::exists(file, ignored)) return;
    try {
      const std::vector<std::string> listed =
          parse_hosts(parse::read_text(file, kMaxHostsBytes), manifest_.roster.world_size);
      for (auto& [rank, host] : manifest_.roster.hosts) {
        if (host.empty()) host = listed[rank.index()];
      }
    } catch (const Error& error) {
      add_problem(file, error.what());
    }
  }

  const fs::path& folder_;
  const Job& job_;
  Manifest manifest_;
};

}  // namespace

std::vector<Manifest> plan_runs(std::span<const SourceFile> files, std::span<const fs::path> roots,
                                const anonymize::Policy& policy) {
  const std::map<fs::path, RunFolder> folders = find_run_folders(files, roots);
  const std::vector<fs::path> paths = project(folders, [](const auto& entry) { return entry.first; });
  const std::vector<std::string> names = unique_names(paths);

  std::vector<Manifest> manifests;
  std::set<std::string> taken;
  for (size_t i = 0; i < paths.size(); ++i) {
    std::optional<FolderCard> card = find_card(paths[i]);
    if (card) policy.apply(card->reading.card);

    const std::vector<Job> jobs = sort_into_jobs(paths[i], folders.at(paths[i]));
    for (const Job& job : jobs) {
      const std::string name = jobs.size() == 1 ? names[i] : fmt::format("{}/{}", names[i], common_stem(job));
      RunResult& run = manifests.emplace_back(ManifestBuilder(paths[i], job).build(card)).run;
      run.name = name;
      for (int number = 2; !taken.insert(run.name).second; ++number)
        run.name = fmt::format("{}-{}", name, number);
    }
  }
  std::ranges::sort(manifests, {},
                    [](const Manifest& manifest) -> const std::string& { return manifest.run.name; });
  return manifests;
}

}  // namespace lockstep::pipeline
