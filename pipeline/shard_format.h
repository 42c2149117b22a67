#pragma once

#include <filesystem>

#include "core/formats.h"

namespace lockstep::pipeline {

StoredFormat shard_format();

// Throws NewerFormat if an output folder has a shard of a newer layout. Their names tell, so none is opened.
void refuse_newer_shards(const std::filesystem::path& folder);

}  // namespace lockstep::pipeline
