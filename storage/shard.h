#pragma once

#include <filesystem>

#include "core/trace.h"
#include "storage/shard_draft.h"

// A shard is one trace, dump or log, parsed and anonymized. It holds only what that file's bytes say, so it
// stays valid when the file is renamed or moved, and it never changes.
namespace lockstep::storage {

// The shard exists only once it is committed. Throws Error if the disk fails.
class ShardWriter final : public EventSink {
 public:
  explicit ShardWriter(std::filesystem::path path) : draft_(std::move(path)) {}

  void append(Table table, std::span<const Event> chunk) override;
  void commit(const TraceInfo& info, std::string_view sealed = {});

 private:
  ShardDraft draft_;
};

// These throw StorageError if the shard is damaged.
TraceHeader read_shard_header(const std::filesystem::path& path);
Trace read_shard(const std::filesystem::path& path, TableSet tables);
// Of a shard of any kind: the encrypted bytes that it was written with, if any.
std::string read_sealed(const std::filesystem::path& path);

}  // namespace lockstep::storage
