#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "anonymize/policy.h"
#include "core/trace.h"
#include "stages/parse/reader.h"

namespace lockstep::pipeline {

// What came of looking at one input file.
struct Ingested {
  std::string digest;                 // of its bytes
  std::optional<TraceHeader> header;  // if it has a shard
  parse::Rejection rejection;         // if it has none
  bool was_cached = false;

  void serialize(auto& archive) { archive(digest, header, rejection, was_cached); }
};

// Parses and anonymizes each distinct file once. A shard's name comes from the file's content and from the
// versions of all that shaped it, so a stale shard is never found. Any thread of any process may use the
// cache. It throws only if the cache itself cannot be written.
class ShardCache {
 public:
  // With `force`, existing shards are written again.
  ShardCache(std::filesystem::path directory, const anonymize::Policy& policy, bool force);

  [[nodiscard]] Ingested ingest(const std::filesystem::path& file) const;

  // Rebuilds the shard from `file` if it turns out to be damaged.
  [[nodiscard]] Trace load(const std::filesystem::path& file, const std::string& digest,
                           TableSet tables) const;

  // Deletes every version of these files' shards.
  static void remove(const std::filesystem::path& directory, const std::set<std::string>& digests);

 private:
  [[nodiscard]] std::filesystem::path shard_path(const std::string& digest) const;
  [[nodiscard]] Ingested ingest(const std::filesystem::path& file, bool force) const;

  std::filesystem::path directory_;
  const anonymize::Policy& policy_;
  bool force_;
};

}  // namespace lockstep::pipeline
