#pragma once

#include <filesystem>

#include "core/records.h"

// The shards of dumps and logs, which are small enough to be written at once.
namespace lockstep::storage {

// These throw Error if the disk fails.
void write_dump_shard(const std::filesystem::path& path, const RankRecord& record,
                      std::string_view sealed = {});
void write_log_shard(const std::filesystem::path& path, const JobLog& log, std::string_view sealed = {});

// These throw StorageError if the shard is damaged.
RecordHeader read_dump_header(const std::filesystem::path& path);
RankRecord read_dump_shard(const std::filesystem::path& path);
JobLog read_log_shard(const std::filesystem::path& path);

}  // namespace lockstep::storage
