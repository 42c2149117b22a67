#pragma once

#include "tuning/search/policy.h"

namespace lockstep::search {

// Runs an agent's command on `question`, which stays in `folder` with all that it prints. Returns its
// standard output, once none of its processes is left. Throws Error if it fails or passes a limit, and
// Stopped if a signal asks this process to stop.
std::string run_agent(const AgentSettings& agent, const std::filesystem::path& folder,
                      std::string_view question);

}  // namespace lockstep::search
