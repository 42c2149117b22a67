#pragma once

#include <filesystem>

namespace lockstep::live {

// Where the probes and the gRPC module are: lib/lockstep, beside the program as in a build, or beside its
// folder as in an installation. Throws Error if there is none.
std::filesystem::path library_folder();

}  // namespace lockstep::live
