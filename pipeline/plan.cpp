#include "pipeline/plan.h"

#include <algorithm>
#include <set>

#include "core/algorithms.h"
#include "core/profiler_traits.h"
#include "pipeline/artifacts.h"
#include "pipeline/file_names.h"
#include "pipeline/folder_card.h"
#include "pipeline/hosts_file.h"
#include "pipeline/plan_records.h"
#include "pipeline/run_names.h"
#include "pipeline/sharing/shared_plan.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

void add_rank(TraceRank rank, std::span<const Capture> captures, Manifest& manifest) {
  RunResult& run = manifest.run;
  Roster& roster = manifest.roster;
  RankSource& source = manifest.ranks.emplace_back(RankSource{.rank = rank});
  std::string& host = roster.hosts[rank];
  for (const Capture& capture : captures) {
    const TraceHeader& header = capture.header();
    source.captures.push_back(
        {capture.file->source(), capture.time_base - run.captured_at, header.device_events > 0});
    source.events += header.events;
    manifest.last_seen = std::max(manifest.last_seen, capture.span().end);
    if (run.device.empty()) run.device = header.device;
    if (run.job_id.empty()) run.job_id = header.job_id;
    if (host.empty()) host = capture.host;
    if (header.device_index != kNoDevice) roster.devices.try_emplace(rank, header.device_index);
    roster.replica_size = std::max(roster.replica_size, capture.replica_size);
    const int32_t at_least =
        roster.replica_size == 0 ? rank.value + 1 : (roster.replica_of(rank) + 1) * roster.replica_size;
    roster.world_size = std::max({roster.world_size, header.world_size, at_least});
  }
}

// One profiler's part of a manifest.
Manifest plan_traces(const Job& job) {
  Manifest manifest;
  if (job.ranks.empty()) return manifest;
  RunResult& run = manifest.run;
  manifest.profiler = job.header().profiler;
  if (has_dates(manifest.profiler)) {
    run.captured_at = Nanos::max();
    for (const auto& [rank, captures] : job.ranks)
      run.captured_at = std::min(run.captured_at, captures.front().span().begin);
  }
  for (const auto& [rank, captures] : job.ranks) add_rank(rank, captures, manifest);
  run.ranks_read = manifest.roster.size();
  run.world_size = manifest.roster.world_size;
  return manifest;
}

void list_traces(const Job& job, const RunFiles& files) {
  std::set<std::string_view> damaged;  // a file is reported once, however many ranks it holds
  for (const auto& [rank, captures] : job.ranks) {
    for (const Capture& capture : captures) {
      const TraceHeader& header = capture.header();
      files.add_input(*capture.file, {.rank = rank,
                                      .events = header.events,
                                      .dropped_events = header.dropped_events,
                                      .part = header.part,
                                      .source = std::string(name_of(header.profiler))});
      if (!header.damage.empty() && damaged.insert(capture.file->input.path).second)
        files.add_problem(capture.file->path(), header.damage);
    }
  }
}

// For the ranks whose traces name no host. Throws Error.
void add_listed_hosts(const fs::path& file, Roster& roster) {
  std::error_code ignored;
  const auto lacks_host = [](const auto& entry) { return entry.second.empty(); };
  if (std::ranges::none_of(roster.hosts, lacks_host) || !fs::exists(file, ignored)) return;
  const std::vector<std::string> listed = share_hosts(list_hosts(read_hosts_file(file)), roster.world_size);
  for (auto& [rank, host] : roster.hosts) {
    if (host.empty()) host = listed[rank.index()];
  }
}

void finish_plan(const fs::path& folder, const std::optional<FolderCard>& card, Manifest& manifest) {
  RunResult& run = manifest.run;
  if (card && !card->reading.error.empty())
    RunFiles(folder, run).add_problem(card->path, card->reading.error);
  run.artifacts = find_artifacts(folder, card, run.inputs);
  sort_unique(run.problems);
  manifest.folder = folder;
  std::error_code ignored;
  manifest.has_hosts_file = fs::exists(folder / kHostsFile, ignored);
  run.status = run.inputs.empty() ? Status::kFailed : (run.problems.empty() ? Status::kOk : Status::kPartial);
}

Manifest plan_run(const fs::path& folder, const Job& job, const std::optional<FolderCard>& card) {
  Manifest manifest = plan_traces(job);
  RunResult& run = manifest.run;
  const RunFiles files(folder, run);
  list_traces(job, files);
  for (const Job& other : job.other_captures) {
    const Manifest& added = manifest.other_captures.emplace_back(plan_traces(other));
    if (run.device.empty()) run.device = added.run.device;
    list_traces(other, files);
  }
  if (card) run.card = card->reading.card;
  plan_records(job, files, manifest);
  try {
    add_listed_hosts(folder / kHostsFile, manifest.roster);
  } catch (const Error& error) {
    files.add_problem(folder / kHostsFile, error.what());
  }

  for (const Exclusion& exclusion : job.excluded)
    files.add_problem(exclusion.file->path(), exclusion.message);
  finish_plan(folder, card, manifest);
  return manifest;
}

}  // namespace

std::vector<Manifest> plan_runs(std::span<const SourceFile> files, std::span<const fs::path> roots,
                                const anonymize::Policy& policy) {
  const auto card_in = [&policy](const fs::path& folder) {
    std::optional<FolderCard> card = find_card(folder);
    if (card) policy.apply(card->reading.card);
    return card;
  };
  std::vector<Manifest> manifests;
  const SharedFolders shared = find_shared_folders(files);
  for (const auto& [path, own_files] : shared.runs) {
    Manifest& manifest = manifests.emplace_back(read_shared_plan(path, own_files));
    const std::optional<FolderCard> card = card_in(path);
    if (card) manifest.run.card = card->reading.card;
    finish_plan(path, card, manifest);
  }

  for (const auto& [path, folder] :
       find_run_folders(shared.runs.empty() ? files : shared.other_files, roots)) {
    const std::optional<FolderCard> card = card_in(path);
    const std::vector<Job> jobs = sort_into_jobs(path, folder, card.has_value());
    for (const Job& job : jobs) {
      manifests.push_back(plan_run(path, job, card));
      if (jobs.size() > 1) manifests.back().stem = common_stem(job);
    }
  }
  std::vector<RunOrigin> origins;
  origins.reserve(manifests.size());
  for (Manifest& manifest : manifests) origins.push_back({manifest.folder, manifest.stem, &manifest.run});
  name_runs(origins);
  std::ranges::sort(manifests, {},
                    [](const Manifest& manifest) -> const std::string& { return manifest.run.name; });
  return manifests;
}

}  // namespace lockstep::pipeline
