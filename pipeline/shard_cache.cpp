#include "pipeline/shard_cache.h"

#include <fmt/core.h>

#include <system_error>

#include "storage/shard.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

auto state_of(const fs::path& file) {
  std::error_code ignored;
  return std::pair(fs::file_size(file, ignored), fs::last_write_time(file, ignored));
}

std::optional<TraceHeader> cached_header(const fs::path& shard) {
  try {
    return fs::exists(shard) ? std::optional(storage::read_shard_header(shard)) : std::nullopt;
  } catch (const storage::StorageError&) {
    return std::nullopt;
  }
}

}  // namespace

ShardCache::ShardCache(fs::path directory, const anonymize::Policy& policy, bool force)
    : directory_(std::move(directory)), policy_(policy), force_(force) {}

fs::path ShardCache::shard_path(const std::string& digest) const {
  return directory_ /
         fmt::format("{}-r{}-s{}-{}.h5", digest, parse::kReaderVersion, storage::kShardVersion, policy_.id());
}

Ingested ShardCache::ingest(const fs::path& file) const { return ingest(file, force_); }

Ingested ShardCache::ingest(const fs::path& file, bool force) const {
  const auto state_before = state_of(file);
  Ingested result;
  // Checkpoints lie beside traces, and are not worth hashing.
  if (const auto rejection = parse::reject_by_opening(file)) return {.rejection = *rejection};
  try {
    result.digest = digest_file(file);
  } catch (const std::system_error& error) {
    return {.rejection = parse::cannot_read(error)};
  }

  const fs::path shard = shard_path(result.digest);
  if (!force) result.header = cached_header(shard);
  result.was_cached = result.header.has_value();
  if (result.was_cached) return result;

  storage::ShardWriter writer(shard);
  parse::Reading reading = parse::read_trace(file, writer);
  auto* info = std::get_if<TraceInfo>(&reading);
  if (info == nullptr) return {.rejection = std::get<parse::Rejection>(std::move(reading))};
  if (state_of(file) != state_before) {
    return {
        .rejection = {parse::Rejection::kBrokenTrace,
                      "the file changed while it was read. Run again once the job has finished writing it."}};
  }
  policy_.apply(*info);
  writer.commit(*info);
  result.header = std::move(info->header);
  return result;
}

Trace ShardCache::load(const fs::path& file, const std::string& digest, TableSet tables) const {
  try {
    return storage::read_shard(shard_path(digest), tables);
  } catch (const storage::StorageError& error) {
    if (ingest(file, true).digest != digest) {
      throw Error(fmt::format("{} is damaged ({}), and its trace has changed. Run again.",
                              shard_path(digest).string(), error.what()));
    }
    return storage::read_shard(shard_path(digest), tables);
  }
}

void ShardCache::remove(const fs::path& directory, const std::set<std::string>& digests) {
  for (const fs::directory_entry& shard : fs::directory_iterator(directory)) {
    const std::string name = shard.path().filename().string();
    if (digests.contains(name.substr(0, name.find('-')))) fs::remove(shard.path());
  }
}

}  // namespace lockstep::pipeline
