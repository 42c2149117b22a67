#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/results.h"
#include "storage/output_folder.h"

namespace lockstep::pipeline {

// Writes all outputs, and makes them appear together.
void publish(const storage::OutputFolder& folder, std::vector<RunResult> runs, const Work& work);

// Removes runs from an output folder, and the shards that only they used. Throws Error, having changed
// nothing, if one of them is not there.
void forget(const std::filesystem::path& out, std::span<const std::string> names);

}  // namespace lockstep::pipeline
