#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lockstep::tuning::collectives {

struct TuneSettings {
  std::filesystem::path folder;
  std::vector<std::string> command;
  std::filesystem::path table;  // an earlier tuning.json for NCCL to follow, or empty
  // The parts of the budget that are not left to each library.
  std::optional<int64_t> calls;
  std::optional<double> lost_seconds;
  std::optional<double> share;
};

// Runs the command with the tuners, and writes what they found. Returns its status as a shell would. Throws
// live::CannotStart.
int tune(const TuneSettings& settings);

}  // namespace lockstep::tuning::collectives
