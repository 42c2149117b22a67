#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep::live {

struct ProbeSettings {
  std::filesystem::path libraries;
  std::filesystem::path rings;  // empty to leave the choice to each process
  std::string job;              // empty for the one that the environment names
};

// This process's environment, as NAME=VALUE, with what makes a job load the probes.
std::vector<std::string> probed_environment(const ProbeSettings& settings);

// Search paths are split at colons and semicolons, and have no way to quote them.
bool fits_in_search_path(const std::filesystem::path& folder);

}  // namespace lockstep::live
