#pragma once

#include <filesystem>
#include <string>

#include "pipeline/sharing/audit_manifest.h"

namespace lockstep::search {

[[nodiscard]] bool is_search_folder(const std::filesystem::path& folder);

// Works each line of the history out again from its trial's folder, and holds the chain, best.json and the
// leaderboard to it. `head`, unless it is empty, is the hash that the last line has to have. Changes nothing.
pipeline::Audit verify(const std::filesystem::path& folder, const std::string& head);

}  // namespace lockstep::search
