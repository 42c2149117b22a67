#include "pipeline/shard_files.h"

#include <fmt/core.h>

#include "core/messages.h"
#include "pipeline/sharing/concealer.h"
#include "storage/record_shard.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using parse::Format;

// With the name, a seal fits only its own shard.
std::string purpose_of(const std::string& shard) {
  return fmt::format("ingested-{}-{}", kIngestedVersion, shard);
}

std::string seal(const Ingested& ingested, const Concealer& concealer) {
  return concealer.key().seal(purpose_of(ingested.shard), encode(ingested));
}

}  // namespace

std::optional<Ingested> ShardFiles::recall(const fs::path& shard, Format format) const try {
  Ingested cached{.shard = shard.filename()};
  if (concealer != nullptr) {
    std::optional<std::string> bytes =
        concealer->key().unseal(purpose_of(cached.shard), storage::read_sealed(shard));
    if (!bytes) return std::nullopt;
    cached = decode<Ingested>(std::move(*bytes));
  } else if (format == Format::kTrace) {
    cached.header = storage::read_shard_header(shard);
  } else if (format == Format::kDump) {
    cached.dump = storage::read_dump_header(shard);
  } else {
    cached.log = storage::read_log_shard(shard);
  }
  cached.was_cached = true;
  return cached;
} catch (const storage::StorageError&) {
  return std::nullopt;
}

Ingested ShardFiles::store(const fs::path& shard, RankRecord record) const {
  policy.apply(record);
  Ingested ingested{.shard = shard.filename(), .dump = record.header};
  if (concealer == nullptr) {
    storage::write_dump_shard(shard, record);
  } else {
    storage::write_dump_shard(shard, concealer->conceal(record), seal(ingested, *concealer));
  }
  return ingested;
}

// Only planning reads a log, so a public shard shows nothing of it.
Ingested ShardFiles::store(const fs::path& shard, JobLog log) const {
  Ingested ingested{.shard = shard.filename(), .log = std::move(log)};
  if (concealer == nullptr) {
    storage::write_log_shard(shard, *ingested.log);
  } else {
    storage::write_log_shard(shard, {}, seal(ingested, *concealer));
  }
  return ingested;
}

fs::path shard_of_part(fs::path first, size_t part) {
  return part == 0 ? first : first.replace_extension(fmt::format("p{}.h5", part));
}

void TraceShards::Part::append(Table table, std::span<const Event> chunk) {
  if (!hides_dates || chunk.empty()) {
    writer.append(table, chunk);
    return;
  }
  if (!origin) origin = chunk.front().start;
  std::vector<Event> moved(chunk.begin(), chunk.end());
  for (Event& event : moved) event.start -= *origin;
  writer.append(table, moved);
}

EventSink& TraceShards::of(size_t part) {
  while (parts_.size() <= part)
    parts_.emplace_back(shard_of_part(first_, parts_.size()), files_.concealer != nullptr);
  return parts_[part];
}

Ingested TraceShards::commit(size_t part, TraceInfo trace) {
  auto& shard = static_cast<Part&>(of(part));
  files_.policy.apply(trace);
  Ingested ingested{.shard = shard_of_part(first_, part).filename(),
                    .header = trace.header,
                    .origin = shard.origin.value_or(0ns)};
  if (const Concealer* concealer = files_.concealer) {
    shard.writer.commit(concealer->conceal(trace, ingested.origin), seal(ingested, *concealer));
  } else {
    shard.writer.commit(trace);
  }
  return ingested;
}

}  // namespace lockstep::pipeline
