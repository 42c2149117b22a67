#include "pipeline/ingest.h"

#include <fmt/core.h>

#include <mutex>
#include <set>

#include "core/algorithms.h"
#include "core/dates.h"
#include "core/hash.h"
#include "core/messages.h"
#include "pipeline/upkeep/crash_watch.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

// Compressed traces inflate 13 to 20 times, and the work follows the text.
int64_t cost_of(const InputFile& file) {
  constexpr int64_t kInflation = 15;
  return file.stamp.bytes * (file.path.ends_with(".gz") || file.path.ends_with(".zst") ? kInflation : 1);
}

int32_t part_of(const SourceFile& file) { return file.ingested.header ? file.ingested.header->part : 0; }

void sort_by_path(std::vector<SourceFile>& files) {
  std::ranges::sort(files, {}, [](const SourceFile& file) {
    return std::pair(std::string_view(file.input.path), part_of(file));
  });
}

Ingested given_up(std::string message) {
  return {.rejection = {parse::Rejection::kBrokenTrace, std::move(message)}, .may_differ = true};
}

// Whatever a reader does with the file, it costs only that file. Throws only if the cache cannot be written.
std::vector<Ingested> ingest_guarded(const InputFile& file, const ShardCache& cache,
                                     const ShardCache::Trust& trust) {
  // The program's size stands for its version, so that a mended reader gets another try.
  static const int64_t program = FileStamp::of("/proc/self/exe").bytes;
  const fs::path mark =
      cache.directory() / fmt::format("{:016x}.crashes", hash_combine(identity_of(file), program));
  if (count_crashes(mark) >= kCrashesToSetAside) {
    return {
        given_up("set aside, since reading it crashed Lockstep twice. Please report that, with the file. "
                 "`touch` it to have it tried again.")};
  }
  const CrashWatch watch(mark);
  try {
    return cache.ingest(file.path, trust);
  } catch (const std::bad_alloc&) {
    return {given_up("there was not enough memory to read it. Give the job more, or fewer --threads.")};
  } catch (const std::logic_error& error) {
    return {
        given_up(fmt::format("reading it failed ({}). Please report that, with the file.", error.what()))};
  }
}

}  // namespace

Intake ingest_all(const Team& team, std::span<const InputFile> inputs, const ShardCache& cache,
                  FileIndex& index, const IngestOptions& options) {
  const std::string cache_id = cache.id();
  const Nanos since = current_time();
  Intake intake;
  std::vector<InputFile> unknown;
  for (const InputFile& input : inputs) {
    if (const std::vector<Ingested>* known = options.force ? nullptr : index.find(input, cache_id)) {
      for (const Ingested& part : *known) intake.files.push_back({input, part});
    } else {
      unknown.push_back(input);
    }
  }
  std::vector<std::string> altered;
  if (!unknown.empty()) altered = index.altered_shards();
  unknown = broadcast(team.exchange, std::move(unknown));
  altered = broadcast(team.exchange, std::move(altered));
  const auto trust = [&](const std::string& shard) {
    return !options.force && !std::ranges::binary_search(altered, shard);
  };

  std::vector<SourceFile> read;
  std::mutex mutex;
  const auto ingest = [&](size_t i) {
    const InputFile& input = unknown[i];
    std::vector<Ingested> parts =
        options.dry_run ? cache.look_up(input.path, trust) : ingest_guarded(input, cache, trust);
    const std::scoped_lock lock(mutex);
    if (parts.empty()) intake.unparsed.push_back(input.path);
    for (Ingested& part : parts) read.push_back({input, std::move(part)});
  };
  std::exception_ptr failure;
  try {
    schedulers::run_tasks(team, project(unknown, cost_of), ingest, options.observer);
  } catch (const AgreedFailure&) {
    failure = std::current_exception();
  }

  read = gather(team.exchange, std::move(read));
  sort_by_path(read);
  if (!options.dry_run) {
    const auto path_of = [](const SourceFile& file) -> const std::string& { return file.input.path; };
    for (const std::span<SourceFile> parts : chunks_by(read, path_of)) index.remember(parts, cache_id, since);
    index.save();
  }
  if (failure) std::rethrow_exception(failure);

  append(intake.files, std::move(read));
  sort_by_path(intake.files);
  intake.unparsed = gather(team.exchange, std::move(intake.unparsed));
  std::ranges::sort(intake.unparsed);
  return intake;
}

Work count_work(std::span<const SourceFile> files) {
  std::set<std::string> parsed;
  for (const SourceFile& file : files) {
    if (!file.ingested.was_cached) parsed.insert(file.ingested.digest);
  }
  Work work;
  for (const SourceFile& file : files) {
    if (file.ingested.is_usable() && part_of(file) == 0)
      ++(parsed.contains(file.ingested.digest) ? work.files_parsed : work.files_cached);
  }
  return work;
}

}  // namespace lockstep::pipeline
