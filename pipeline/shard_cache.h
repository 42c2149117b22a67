#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "anonymize/policy.h"
#include "core/records.h"
#include "core/trace.h"
#include "pipeline/shard_source.h"
#include "stages/parse/reader.h"

namespace lockstep::pipeline {

class Concealer;

// Raise it when Ingested changes its `serialize`. The types within it change only with the shards.
constexpr int kIngestedVersion = 2;

// What came of looking at one input file, or at one of the ranks in it.
struct Ingested {
  std::string digest;                 // of its bytes
  std::string shard;                  // a file's name; empty if there is none
  std::optional<TraceHeader> header;  // if it is a trace
  std::optional<RecordHeader> dump;   // if it is a Flight Recorder dump
  std::optional<JobLog> log;          // if it is text, even with no line of NCCL's
  parse::Rejection rejection;         // unless it is usable
  Nanos origin{};  // from which a public shard counts its events, since `header`'s time base
  bool was_cached = false;
  bool may_differ = false;  // another try may end otherwise, as for lack of a permission or of memory

  [[nodiscard]] bool is_usable() const { return header || dump || (log && log->header.from_library); }
  void serialize(auto& archive) {
    archive(digest, shard, header, dump, log, rejection, origin, was_cached, may_differ);
  }
};

// Parses and anonymizes each distinct file once. A shard's name comes from the file's content and from the
// versions of all that shaped it, so a stale shard is never found. Any thread of any process may use the
// cache. It throws only if the cache itself cannot be written.
//
// Planning needs true hosts and times, so an Ingested is the same under any policy, but for its digest. A
// public shard holds it sealed.
class ShardCache {
 public:
  // Throws Error if there is a `classifier` file that cannot be used. With a `concealer`, which is then the
  // `policy` too, the shards are public.
  ShardCache(std::filesystem::path directory, const anonymize::Policy& policy,
             const std::filesystem::path& classifier = {}, const Concealer* concealer = nullptr);

  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }
  // Differs whenever the same file might give another result.
  [[nodiscard]] std::string id() const;

  // Whether the shard of this name, if it exists, may be used.
  using Trust = std::function<bool(const std::string& shard)>;

  // One for each of the file's traces, in order of part; or just one, if it is no trace.
  [[nodiscard]] std::vector<Ingested> ingest(const std::filesystem::path& file, const Trust& trust) const;
  // The same without writing anything. Empty if the file would need a new shard.
  [[nodiscard]] std::vector<Ingested> look_up(const std::filesystem::path& file, const Trust& trust) const;

  // These rebuild the shard from its file if it turns out to be damaged, and throw Error if they cannot.
  [[nodiscard]] Trace load(const ShardSource& source, TableSet tables) const;
  [[nodiscard]] RankRecord load_dump(const ShardSource& source) const;

  // Of the file that a shard was made from.
  static std::string digest_of(const std::string& shard) { return shard.substr(0, shard.find('-')); }
  // Of a trace's shard, with any classifier.
  static bool is_of_this_reader(const std::string& shard);
  // The newest shard of this trace, whichever reader, classifier and policy wrote it. Empty if there is none.
  static std::filesystem::path find(const std::filesystem::path& directory, const std::string& digest,
                                    int32_t part);

 private:
  [[nodiscard]] std::vector<Ingested> ingest(const std::filesystem::path& file, const Trust& trust,
                                             bool may_parse) const;
  [[nodiscard]] std::filesystem::path shard_path(const std::string& digest, parse::Format format) const;
  auto read_or_rebuild(const ShardSource& source, auto read) const;

  std::filesystem::path directory_;
  const anonymize::Policy& policy_;
  parse::Classifier classifier_;
  const Concealer* concealer_;
};

}  // namespace lockstep::pipeline
