#include "pipeline/sharing/shared_plan.h"

#include "core/algorithms.h"
#include "core/formats.h"
#include "core/hash.h"
#include "pipeline/run_files.h"
#include "stages/parse/byte_source.h"
#include "stages/parse/shared_json.h"

namespace lockstep {

LOCKSTEP_JSON(Roster, world_size, hosts, devices, replica_size)
LOCKSTEP_JSON(LoggedTraffic, rank, group, op, size, peer, calls)
LOCKSTEP_JSON(ServingResult, median_ttft, p99_ttft, median_tpot, p99_tpot, batch_latency, duration, requests,
              input_tokens, output_tokens, total_tokens)
LOCKSTEP_JSON(Problem, file, message)
LOCKSTEP_JSON(InputRow, source, events)
LOCKSTEP_JSON(RunResult, captured_at, device, job_id, ranks_read, world_size, inputs, problems)

namespace hang {
LOCKSTEP_JSON(LoggedJob, records, frozen, timed_out, gloo_timeout)
}

namespace pipeline {

void to_json(nlohmann::json& json, const ShardSource& source) { json = source.shard; }
void from_json(const nlohmann::json& json, ShardSource& source) { json.get_to(source.shard); }

LOCKSTEP_JSON(CaptureSource, source, shift)
LOCKSTEP_JSON(RankSource, rank, captures)
LOCKSTEP_JSON(DumpSource, rank, source)
LOCKSTEP_JSON(RecordSources, dumps, unreadable, logged, has_logs, has_benchmarks, roster, states_world_size,
              ranks_on_card, listed_hosts)
LOCKSTEP_JSON(Manifest, run, roster, ranks, records, profiler, other_captures, serving, logged_traffic,
              last_seen)

namespace {

namespace fs = std::filesystem;
using parse::is_amount;
using parse::is_count_of_ranks;
using parse::require_shared;

constexpr size_t kMaxPlanBytes = size_t{1} << 30;

bool is_in_plan(const InputRow& input) { return is_one_of(input.source, {"nccl_log", "benchmark"}); }
bool is_rank(TraceRank rank) { return rank != kNoRank && parse::is_rank_or_none(rank); }

template <class Source>
bool are_ranks_of(const std::vector<Source>& sources, const Roster& roster) {
  return std::ranges::adjacent_find(sources, std::greater_equal(), &Source::rank) == sources.end() &&
         std::ranges::all_of(sources, [&](const Source& source) { return roster.contains(source.rank); });
}

void require_sound(const Roster& roster) {
  const auto has_rank = [&](const auto& entry) { return is_rank(entry.first); };
  require_shared(is_count_of_ranks(roster.world_size) && is_count_of_ranks(roster.replica_size) &&
                     std::ranges::all_of(roster.hosts, has_rank) &&
                     std::ranges::all_of(roster.devices, has_rank) &&
                     (roster.hosts.empty() || roster.hosts.rbegin()->first.value < roster.world_size) &&
                     (roster.replica_size == 0 || roster.world_size % roster.replica_size == 0),
                 "its list of ranks is impossible");
}

void require_sound_traces(const Manifest& capture) {
  const RunResult& run = capture.run;
  require_sound(capture.roster);
  require_shared(are_ranks_of(capture.ranks, capture.roster) &&
                     capture.roster.size() == std::ssize(capture.ranks) &&
                     is_count_of_ranks(run.world_size) && is_count_of_ranks(run.ranks_read),
                 "its traces do not fit its ranks");
  bool are_times = parse::is_shared_time(run.captured_at / 2) && parse::is_shared_time(capture.last_seen / 2);
  for (const RankSource& rank : capture.ranks) {
    for (const CaptureSource& window : rank.captures)
      are_times = are_times && parse::is_shared_time(window.shift);
  }
  require_shared(are_times, "a time is impossible");
}

void require_sound(const Manifest& manifest) {
  require_sound_traces(manifest);
  std::ranges::for_each(manifest.other_captures, require_sound_traces);

  const RecordSources& records = manifest.records;
  require_sound(records.roster);
  require_shared(are_ranks_of(records.dumps, records.roster) && is_count_of_ranks(records.ranks_on_card) &&
                     std::ranges::all_of(manifest.run.inputs, is_in_plan),
                 "its dumps or logs do not fit its ranks");
  for (const auto& [rank, record] : records.logged.records) {
    require_shared(is_rank(rank), "a log's rank is impossible");
    parse::require_sound(record);
  }
  for (const LoggedTraffic& traffic : manifest.logged_traffic) {
    parse::require_sound(traffic.group);
    require_shared(is_rank(traffic.rank) && parse::is_rank_or_none(traffic.peer) &&
                       is_amount(traffic.size.value) && is_amount(traffic.calls, 0),
                   "a log's call is impossible");
  }
  require_shared(std::ranges::is_sorted(manifest.logged_traffic, {}, &LoggedTraffic::rank),
                 "a log's calls are out of order");
}

// A file is the same however it is compressed.
std::string unzipped(fs::path name) {
  return is_one_of(name.extension().string(), {".gz", ".zst"}) ? name.replace_extension() : name;
}

// Ties the names in a plan to the files that were found.
class Binder {
 public:
  Binder(const fs::path& folder, std::span<const SourceFile* const> files, RunResult& run)
      : listed_(folder, run) {
    for (const SourceFile* file : files) unused_.emplace(unzipped(file->path().filename()), file);
  }

  void bind_traces(Manifest& capture) {
    for (RankSource& rank : capture.ranks) {
      for (CaptureSource& window : rank.captures) {
        const SourceFile* file = take(window.source, &Ingested::header);
        if (file == nullptr) continue;
        const TraceHeader& header = *file->ingested.header;
        window.on_device = header.device_events > 0;
        rank.events += header.events;
        listed_.add_input(*file, {.rank = rank.rank,
                                  .events = header.events,
                                  .dropped_events = header.dropped_events,
                                  .source = std::string(name_of(header.profiler))});
        if (!header.damage.empty()) listed_.add_problem(file->path(), header.damage);
      }
      std::erase_if(rank.captures, [](const CaptureSource& window) { return window.source.shard.empty(); });
      if (rank.captures.empty()) capture.roster.hosts.erase(rank.rank);
    }
    if (std::erase_if(capture.ranks, [](const RankSource& rank) { return rank.captures.empty(); }) > 0)
      capture.run.ranks_read = capture.roster.size();
  }

  void bind_dumps(RecordSources& records) {
    std::vector<TraceRank> unreadable = records.unreadable.to_vector();
    for (DumpSource& dump : records.dumps) {
      if (const SourceFile* file = take(dump.source, &Ingested::dump)) {
        dump.calls = file->ingested.dump->calls;
        listed_.add_input(*file, {.rank = dump.rank, .events = dump.calls, .source = "flight_recorder"});
      } else {
        unreadable.push_back(dump.rank);
      }
    }
    std::erase_if(records.dumps, [](const DumpSource& dump) { return dump.source.shard.empty(); });
    records.unreadable = RankSet(std::move(unreadable));
  }

  void report_strays() const {
    for (const auto& [name, file] : unused_) {
      if (name != kSharedPlanFile && file->ingested.is_usable())
        listed_.add_problem(file->path(),
                            "left out, because it is no part of this shared run. Move it elsewhere.");
    }
  }

 private:
  // Null, and an empty `source`, unless the file is there and has that `content`.
  const SourceFile* take(ShardSource& source, auto content) {
    const std::string name = std::exchange(source, {}).shard;
    const auto found = unused_.extract(unzipped(name));
    const SourceFile* file = found ? found.mapped() : nullptr;
    if (file != nullptr && file->ingested.*content) {
      source = file->source();
      return file;
    }
    const bool has_cause = file != nullptr && !file->ingested.rejection.message.empty();
    listed_.add_problem(listed_.folder() / fs::path(name).filename(),
                        has_cause ? file->ingested.rejection.message
                                  : parse::SharedFileError("it is missing, or of another kind").what());
    return nullptr;
  }

  RunFiles listed_;
  std::map<std::string, const SourceFile*> unused_;
};

}  // namespace

std::string render_shared_plan(const Manifest& manifest) {
  Manifest plan = manifest;
  std::erase_if(plan.run.inputs, std::not_fn(is_in_plan));
  return nlohmann::json{{"format", formats::kSharedPlan.tag()}, {"plan", plan}}.dump(1) + '\n';
}

SharedFolders find_shared_folders(std::span<const SourceFile> files) {
  SharedFolders shared;
  for (const SourceFile& file : files) {
    if (file.input.path.ends_with(kSharedPlanFile) && file.path().filename() == kSharedPlanFile)
      shared.runs.try_emplace(file.path().parent_path());
  }
  if (shared.runs.empty()) return shared;
  for (const SourceFile& file : files) {
    if (const auto run = shared.runs.find(file.path().parent_path()); run != shared.runs.end()) {
      run->second.push_back(&file);
    } else {
      shared.other_files.push_back(file);
    }
  }
  return shared;
}

Manifest read_shared_plan(const fs::path& folder, std::span<const SourceFile* const> files) {
  const fs::path path = folder / kSharedPlanFile;
  Manifest manifest;
  std::string digest;
  try {
    manifest =
        parse::decode_shared<Manifest>(parse::read_text(path, kMaxPlanBytes), "/plan", &formats::kSharedPlan);
    require_sound(manifest);
    digest = digest_file(path);
  } catch (const std::runtime_error& error) {
    return {.run = {.problems = {{std::string(kSharedPlanFile), valid_utf8(error.what())}}}};
  }
  const std::vector<InputRow> in_plan = std::exchange(manifest.run.inputs, {});

  Binder binder(folder, files, manifest.run);
  binder.bind_traces(manifest);
  for (Manifest& other : manifest.other_captures) binder.bind_traces(other);
  binder.bind_dumps(manifest.records);
  binder.report_strays();
  for (const InputRow& input : in_plan) {
    manifest.run.inputs.push_back({.file = std::string(kSharedPlanFile),
                                   .rank = kNoRank,
                                   .digest = digest,
                                   .events = input.events,
                                   .source = input.source});
  }
  return manifest;
}

}  // namespace pipeline
}  // namespace lockstep
