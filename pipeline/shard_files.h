#pragma once

#include <deque>
#include <filesystem>
#include <optional>

#include "pipeline/shard_cache.h"
#include "storage/shard.h"

// How what a reader found passes through the policy into shards, and what a later job recalls from them.
namespace lockstep::pipeline {

struct ShardFiles {
  const anonymize::Policy& policy;
  const Concealer* concealer = nullptr;  // if they are public

  // Nothing if the shard is damaged.
  [[nodiscard]] std::optional<Ingested> recall(const std::filesystem::path& shard,
                                               parse::Format format) const;
  [[nodiscard]] Ingested store(const std::filesystem::path& shard, RankRecord record) const;
  // The policy has been applied to the `log` already.
  [[nodiscard]] Ingested store(const std::filesystem::path& shard, JobLog log) const;
};

// A file's first trace is in NAME.h5, and any others in NAME.p1.h5 and so on.
std::filesystem::path shard_of_part(std::filesystem::path first, size_t part);

// The shards of one file's traces.
class TraceShards final : public parse::PartSinks {
 public:
  TraceShards(std::filesystem::path first, const ShardFiles& files)
      : first_(std::move(first)), files_(files) {}

  EventSink& of(size_t part) override;
  Ingested commit(size_t part, TraceInfo trace);

 private:
  struct Part final : EventSink {
    Part(const std::filesystem::path& path, bool is_public) : writer(path), hides_dates(is_public) {}
    void append(Table table, std::span<const Event> chunk) override;

    storage::ShardWriter writer;
    bool hides_dates;
    std::optional<Nanos> origin;  // the start of the first event to arrive
  };

  std::filesystem::path first_;
  const ShardFiles& files_;
  std::deque<Part> parts_;
};

}  // namespace lockstep::pipeline
