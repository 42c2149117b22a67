#pragma once

#include "schedulers/launch/launcher.h"

namespace lockstep::schedulers {

// What is handed to sbatch: the #SBATCH lines of the user's script, and a shell that supervises that script
// where it lies. Throws Error if the script cannot be read.
std::string batch_script(const Launch& launch, const std::string& token);

// A path as --output and --error need it, since they take patterns.
std::string as_file_pattern(const std::filesystem::path& path);

}  // namespace lockstep::schedulers
