#include "pipeline/shard_cache.h"

#include <fmt/core.h>

#include <system_error>

#include "core/file.h"
#include "pipeline/shard_files.h"
#include "pipeline/sharing/concealer.h"
#include "stages/parse/flight_recorder.h"
#include "stages/parse/job_log.h"
#include "stages/parse/limits.h"
#include "storage/record_shard.h"
#include "storage/shard.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using parse::Format;

// A file as it was before it was hashed.
class Source {
 public:
  explicit Source(fs::path path) : path_(std::move(path)), before_(FileStamp::of(path_)) {}

  [[nodiscard]] const fs::path& path() const { return path_; }

  // A new link or owner is no change.
  [[nodiscard]] bool has_changed() const {
    const FileStamp now = FileStamp::of(path_);
    return now.bytes != before_.bytes || now.modified != before_.modified;
  }

 private:
  fs::path path_;
  FileStamp before_;
};

Ingested unreadable(const std::system_error& error) {
  return {.rejection = parse::cannot_read(error), .may_differ = true};
}

Ingested still_being_written() {
  return {
      .rejection = {parse::Rejection::kBrokenTrace,
                    "the file changed while it was read. Run again once the job has finished writing it."},
      .may_differ = true};
}

std::optional<Ingested> find_cached(const fs::path& shard, Format format, const ShardCache::Trust& trust,
                                    const ShardFiles& files) {
  return trust(shard.filename()) && fs::exists(shard) ? files.recall(shard, format) : std::nullopt;
}

// Empty unless every part is there.
std::vector<Ingested> find_cached_traces(const fs::path& first, const ShardCache::Trust& trust,
                                         const ShardFiles& files) {
  std::vector<Ingested> traces;
  for (size_t parts = 1; traces.size() < parts;) {
    std::optional<Ingested> cached =
        find_cached(shard_of_part(first, traces.size()), Format::kTrace, trust, files);
    if (!cached) return {};
    parts = traces.emplace_back(std::move(*cached)).header->parts;
  }
  return traces;
}

std::vector<Ingested> ingest_traces(const Source& source, const fs::path& first, const ShardFiles& files,
                                    const parse::Classifier& classifier) {
  TraceShards shards(first, files);
  parse::Reading reading = parse::read_trace(source.path(), shards, classifier);
  if (auto* rejection = std::get_if<parse::Rejection>(&reading))
    return {{.rejection = std::move(*rejection)}};
  if (source.has_changed()) return {still_being_written()};
  std::vector<Ingested> traces;
  for (TraceInfo& info : std::get<std::vector<TraceInfo>>(reading))
    traces.push_back(shards.commit(traces.size(), std::move(info)));
  return traces;
}

// JSON that is no trace may be a benchmark's results, or the settings with which a job's log opens.
bool may_be_text(const fs::path& file, const parse::Rejection& rejection) {
  constexpr uintmax_t kLargestResults = uintmax_t{256} << 20;
  std::error_code ignored;
  return rejection.kind == parse::Rejection::kForeign || (rejection.kind != parse::Rejection::kBrokenTrace &&
                                                          fs::file_size(file, ignored) <= kLargestResults);
}

Ingested ingest_dump(const Source& source, const fs::path& shard, const ShardFiles& files) {
  std::variant<RankRecord, parse::Rejection> reading = parse::read_dump(source.path());
  auto* record = std::get_if<RankRecord>(&reading);
  if (record == nullptr) return {.rejection = std::get<parse::Rejection>(std::move(reading))};
  if (source.has_changed()) return still_being_written();
  return files.store(shard, std::move(*record));
}

// Without a `shard`, nothing is written.
Ingested ingest_text(const Source& source, const fs::path& shard, const ShardFiles& files) {
  std::unique_ptr<parse::ByteSource> text;
  try {
    text = parse::open_text(source.path());
  } catch (const std::system_error& error) {
    return unreadable(error);
  }
  JobLog log;
  try {
    log = parse::read_job_log(std::move(text));
  } catch (const parse::OverLimit& limit) {
    return {.rejection = parse::over_limit(limit)};
  }
  files.policy.apply(log);
  if (!log.header.from_library) return {.log = std::move(log), .rejection = parse::ordinary_text()};
  // The log of a job that still runs is of use, but its shard would not be that of the bytes that were
  // hashed.
  if (shard.empty() || source.has_changed()) return {.log = std::move(log), .may_differ = true};
  return files.store(shard, std::move(log));
}

}  // namespace

ShardCache::ShardCache(fs::path directory, const anonymize::Policy& policy, const fs::path& classifier,
                       const Concealer* concealer)
    : directory_(std::move(directory)),
      policy_(policy),
      classifier_(classifier.empty() ? parse::Classifier() : parse::Classifier(classifier)),
      concealer_(concealer) {}

std::string ShardCache::id() const {
  return shard_path("", Format::kTrace).stem().string() + shard_path("", Format::kDump).stem().string();
}

fs::path ShardCache::shard_path(const std::string& digest, Format format) const {
  std::string reader = fmt::format("h{}", parse::kRecordReaderVersion);
  if (format == Format::kTrace) {
    const std::string rules = classifier_.id();
    reader = fmt::format("r{}{}{}", parse::kReaderVersion, rules.empty() ? "" : "c", rules);
  }
  return directory_ / fmt::format("{}-{}-s{}-{}.h5", digest, reader, storage::kShardVersion, policy_.id());
}

std::vector<Ingested> ShardCache::ingest(const fs::path& file, const Trust& trust) const {
  return ingest(file, trust, true);
}

std::vector<Ingested> ShardCache::look_up(const fs::path& file, const Trust& trust) const {
  return ingest(file, trust, false);
}

std::vector<Ingested> ShardCache::ingest(const fs::path& file, const Trust& trust, bool may_parse) const {
  const Source source(file);
  // Checkpoints lie beside traces, and are not worth hashing.
  const std::variant<Format, parse::Rejection> recognised = parse::recognise(file);
  if (const auto* rejection = std::get_if<parse::Rejection>(&recognised)) {
    return {{.rejection = *rejection, .may_differ = rejection->kind == parse::Rejection::kUnreadable}};
  }
  std::string digest;
  try {
    digest = digest_file(file);
  } catch (const std::system_error& error) {
    return {unreadable(error)};
  }
  if (concealer_ != nullptr) digest = concealer_->digest(digest);

  const ShardFiles files{policy_, concealer_};
  const Format format = std::get<Format>(recognised);
  const fs::path shard = shard_path(digest, format);
  std::vector<Ingested> results;
  if (format == Format::kTrace) results = find_cached_traces(shard, trust, files);
  if (results.empty()) {
    // What looks like a trace may have turned out to be a benchmark's results.
    const Format other = format == Format::kTrace ? Format::kText : format;
    if (auto cached = find_cached(shard_path(digest, other), other, trust, files))
      results = {std::move(*cached)};
  }
  if (results.empty() && may_parse && format != Format::kTrace)
    results = {(format == Format::kDump ? ingest_dump : ingest_text)(source, shard, files)};
  if (results.empty() && may_parse) {
    results = ingest_traces(source, shard, files, classifier_);
    if (!results.front().header && may_be_text(file, results.front().rejection)) {
      Ingested text = ingest_text(source, shard_path(digest, Format::kText), files);
      if (text.is_usable()) results.front() = std::move(text);
    }
  }
  if (results.empty() && format == Format::kText) {  // most are notes and scripts, which change nothing
    if (Ingested text = ingest_text(source, {}, files); !text.is_usable()) results = {std::move(text)};
  }
  for (Ingested& result : results) {
    if (result.is_usable() || result.log) result.digest = digest;
  }
  return results;
}

auto ShardCache::read_or_rebuild(const ShardSource& source, auto read) const {
  const fs::path shard = directory_ / source.shard;
  try {
    return read(shard);
  } catch (const storage::StorageError& error) {
    const std::string state = fs::exists(shard) ? fmt::format("damaged ({})", error.what()) : "missing";
    if (source.path.empty())
      throw Error(fmt::format("{} is {}. Process the run's traces again with --force, or forget it.",
                              shard.string(), state));
    if (ingest(source.path, [](const std::string&) { return false; }).front().digest !=
        digest_of(source.shard))
      throw Error(fmt::format("{} is {}, and its trace has changed. Run again.", shard.string(), state));
    return read(shard);
  }
}

Trace ShardCache::load(const ShardSource& source, TableSet tables) const {
  return read_or_rebuild(source,
                         [tables](const fs::path& shard) { return storage::read_shard(shard, tables); });
}

RankRecord ShardCache::load_dump(const ShardSource& source) const {
  return read_or_rebuild(source, storage::read_dump_shard);
}

bool ShardCache::is_of_this_reader(const std::string& shard) {
  const std::string start = fmt::format("{}-r{}", digest_of(shard), parse::kReaderVersion);
  return shard.starts_with(start + '-') || shard.starts_with(start + 'c');
}

fs::path ShardCache::find(const fs::path& directory, const std::string& digest, int32_t part) {
  const std::string prefix = digest + "-r";
  const std::string suffix = part == 0 ? "" : fmt::format(".p{}", part);
  std::optional<std::pair<fs::file_time_type, fs::path>> newest;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, ignored)) {
    const fs::path& shard = entry.path();
    if (!shard.filename().string().starts_with(prefix) || shard.extension() != ".h5" ||
        shard.stem().extension() != suffix) {
      continue;
    }
    const std::pair candidate(entry.last_write_time(ignored), shard);
    if (!newest || *newest < candidate) newest = candidate;
  }
  return newest ? newest->second : fs::path();
}

}  // namespace lockstep::pipeline
