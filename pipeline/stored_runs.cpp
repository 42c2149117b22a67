#include "pipeline/stored_runs.h"

#include <fmt/core.h>

#include "core/threads.h"
#include "pipeline/realign.h"
#include "pipeline/shard_format.h"
#include "storage/output_folder.h"
#include "storage/results_file.h"
#include "storage/shard.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using storage::OutputFolder;

}  // namespace

StoredRuns::StoredRuns(fs::path folder) : folder_(std::move(folder)) {
  OutputFolder::require(folder_);
  refuse_newer_shards(folder_);
  OutputFolder::read_current(folder_, [this](const fs::path& outputs) {
    catalog_ = storage::read_catalog(outputs / OutputFolder::kCatalog);
    runs_ = storage::read_results(outputs / OutputFolder::kResults).runs;
  });
}

auto StoredRuns::from_cache(const RunResult& run, auto read) const {
  try {
    return read();
  } catch (const storage::StorageError& error) {
    throw Error(fmt::format(
        "what {} held of run '{}' is missing or damaged ({}). Process its traces again with --force.",
        (folder_ / "cache").string(), run.name, error.what()));
  }
}

const Placement& StoredRuns::aligned_again(const RunResult& run) {
  if (const auto found = uncatalogued_.find(run.name); found != uncatalogued_.end()) return found->second;
  return uncatalogued_[run.name] = from_cache(
             run, [&] { return realign(run, OutputFolder::shard_directory(folder_), usable_cores()); });
}

RankAccess StoredRuns::access(const RunResult& run, const storage::RunEntry* listed, size_t position) {
  const TraceRank rank = listed != nullptr ? listed->ranks[position].rank : run.ranks[position].rank;
  const auto entry = [=, this, &run]() -> const storage::RankEntry& {
    return (listed != nullptr ? listed->ranks : aligned_again(run).entries).at(position);
  };
  const auto read_shard = [=, this, &run](CaptureId capture, TableSet tables) {
    const fs::path shard = OutputFolder::shard_directory(folder_) / entry().captures[capture.index()].shard;
    return from_cache(run, [&] { return storage::read_shard(shard, tables); });
  };
  const auto read_calls = [=, this, &run] {
    if (listed == nullptr) return aligned_again(run).calls.at(position).calls;
    if (entry().calls_file.empty()) return std::vector<storage::CallRow>();
    const fs::path file = OutputFolder::calls_directory(folder_) / entry().calls_file;
    return from_cache(run, [&] { return storage::read_calls(file, rank); });
  };
  return {run.name, rank, steps_of(run.steps, rank), entry, read_shard, read_calls};
}

std::vector<RankAccess> StoredRuns::ranks_of(const RunResult& run) {
  const storage::RunEntry* listed = catalog_.find(run);
  std::vector<RankAccess> ranks(listed != nullptr ? listed->ranks.size() : run.ranks.size());
  for (size_t i = 0; i < ranks.size(); ++i) ranks[i] = access(run, listed, i);
  return ranks;
}

}  // namespace lockstep::pipeline
