#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep::live {

constexpr const char* kMpiTuner = "liblockstep_mpi_tuner.so";

// A copy of this process's environment, to change for a job.
class Environment {
 public:
  Environment();

  // Empty if it is not set.
  [[nodiscard]] std::string get(const std::string& name) const;
  void set(const std::string& name, const std::string& value);
  void prepend(const std::string& list, const std::string& item);
  void append(const std::string& list, const std::string& item, char separator = ':');

  void preload(const std::filesystem::path& library);
  // Names our plugin in the variable, or warns that it names another.
  void offer_nccl_plugin(const std::string& variable, std::string_view kind,
                         const std::filesystem::path& libraries);

  // As NAME=VALUE.
  [[nodiscard]] std::vector<std::string> entries() && { return std::move(entries_); }

 private:
  std::vector<std::string> entries_;
};

struct ProbeSettings {
  std::filesystem::path libraries;
  std::filesystem::path rings;  // empty to leave the choice to each process
  std::string job;              // empty for the one that the environment names
};

// This process's environment, as NAME=VALUE, with what makes a job load the probes.
std::vector<std::string> probed_environment(const ProbeSettings& settings);

// Search paths are split at colons and semicolons, and have no way to quote them.
bool fits_in_search_path(const std::filesystem::path& folder);
// Throws Error if it does not.
void check_search_path(const std::filesystem::path& folder);

}  // namespace lockstep::live
