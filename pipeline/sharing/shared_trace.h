#pragma once

#include <filesystem>

#include "core/records.h"
#include "core/trace.h"

// Writes what stages/parse/shared_files.h reads. Both are Chrome traces, and throw Error.
namespace lockstep::pipeline {

void write_shared_trace(const std::filesystem::path& path, const Trace& trace);
void write_shared_dump(const std::filesystem::path& path, const RankRecord& record);

}  // namespace lockstep::pipeline
