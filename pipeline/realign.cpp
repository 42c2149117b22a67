#include "pipeline/realign.h"

#include <fmt/core.h>

#include "core/threads.h"
#include "pipeline/load_rank.h"
#include "storage/shard.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

// Searching reads the whole directory, so the name that the last search found is tried first.
class ShardFinder {
 public:
  explicit ShardFinder(fs::path directory) : directory_(std::move(directory)) {}

  // Empty unless the input is a trace.
  fs::path find(const InputRow& input) {
    if (input.part == 0 && !versions_.empty()) {
      if (fs::path likely = directory_ / (input.digest + versions_); fs::exists(likely)) return likely;
    }
    fs::path shard = ShardCache::find(directory_, input.digest, input.part);
    if (input.part == 0 && !shard.empty()) versions_ = shard.filename().string().substr(input.digest.size());
    return shard;
  }

 private:
  fs::path directory_;
  std::string versions_;
};

}  // namespace

Manifest recover_manifest(const RunResult& run, const fs::path& shard_directory) {
  Manifest manifest{.roster = {.world_size = run.world_size}};
  for (const RankRow& rank : run.ranks) {
    manifest.roster.hosts[rank.rank] = rank.host;
    if (rank.device != kNoDevice) manifest.roster.devices[rank.rank] = rank.device;
    manifest.ranks.push_back({.rank = rank.rank});
  }
  ShardFinder finder(shard_directory);
  std::optional<Profiler> profiler;  // the inputs of the one that was analysed come first
  for (const InputRow& input : run.inputs) {
    const fs::path shard = manifest.roster.contains(input.rank) ? finder.find(input) : fs::path();
    if (shard.empty()) continue;
    const TraceHeader header = storage::read_shard_header(shard);
    if (!profiler) profiler = manifest.profiler = header.profiler;
    if (header.profiler != profiler) continue;

    // A trace that lost its time base has borrowed one, which is lost too. It then starts with the run.
    const bool precedes_run = header.time_base + header.span.begin < run.captured_at;
    const Nanos shift = precedes_run ? -header.span.begin : header.time_base - run.captured_at;
    RankSource& source = *std::ranges::lower_bound(manifest.ranks, input.rank, {}, &RankSource::rank);
    source.captures.push_back({{shard.filename()}, shift, header.device_events > 0});
    source.events += header.events;
    if (header.world_size > 0 && input.rank.value >= header.world_size && header.rank != input.rank)
      manifest.roster.replica_size = header.world_size;
  }
  for (const RankSource& source : manifest.ranks) {
    if (source.captures.empty())
      throw storage::StorageError(fmt::format("rank {} has no shard", source.rank.value));
  }
  return manifest;
}

Placement realign(const RunResult& run, const fs::path& shard_directory, int threads) {
  const Manifest manifest = recover_manifest(run, shard_directory);
  AlignedRanks aligned{.timelines = std::vector<timeline::Timeline>(manifest.ranks.size())};
  const ShardReader read = [&](const ShardSource& source, TableSet tables) {
    return storage::read_shard(shard_directory / source.shard, tables);
  };
  parallel_for(manifest.ranks.size(), threads, [&](size_t i) {
    const RankSource& source = manifest.ranks[i];
    aligned.timelines[i] = timeline::build_timeline(source.rank, load_rank(source, manifest.roster, read));
  });
  SoloExchange alone;
  aligned.alignment = align::align({alone, threads}, manifest.roster, aligned.timelines);
  return place_ranks(alone, manifest.ranks, aligned, shard_directory);
}

}  // namespace lockstep::pipeline
