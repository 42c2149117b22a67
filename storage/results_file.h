#pragma once

#include <filesystem>

#include "core/results.h"

// results.h5, as described in docs/results-format.md.
namespace lockstep::storage {

// Returns once the file is on disk. Both throw Error, naming the file.
void write_results(const std::filesystem::path& path, const Results& results);
Results read_results(const std::filesystem::path& path);

}  // namespace lockstep::storage
