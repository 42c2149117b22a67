#pragma once

#include <filesystem>

#include "pipeline/sharing/audit_manifest.h"

namespace lockstep::pipeline {

// Checks a shared run or an output folder of any policy, without a key, and changes nothing. Throws Error if
// it is neither.
Audit verify(const std::filesystem::path& folder, int threads);

}  // namespace lockstep::pipeline
