#include "pipeline/shard_format.h"

#include "storage/output_folder.h"
#include "storage/shard_draft.h"

namespace lockstep::pipeline {

namespace fs = std::filesystem;

StoredFormat shard_format() { return {"shard", storage::kShardVersion, "-s"}; }

void refuse_newer_shards(const fs::path& folder) {
  const StoredFormat format = shard_format();
  std::error_code has_no_cache;
  for (const fs::path& shard :
       fs::directory_iterator(storage::OutputFolder::shard_directory(folder), has_no_cache)) {
    const std::string name = shard.filename();
    if (const size_t tag = name.find(format.prefix); tag != std::string::npos)
      format.refuse_newer(name.substr(tag), shard);
  }
}

}  // namespace lockstep::pipeline
