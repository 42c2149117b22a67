#pragma once

#include <filesystem>

#include "whatif/chakra/messages.h"

namespace lockstep::pipeline {

// Plain or compressed. Throws Error, naming the file.
whatif::chakra::ExecutionTrace read_chakra_file(const std::filesystem::path& path);

}  // namespace lockstep::pipeline
