#pragma once

#include <filesystem>
#include <string>

#include "core/units.h"

namespace lockstep::search {

struct Command {
  std::string text;  // for /bin/sh
  std::filesystem::path directory;
  // Files for its three streams. The first must exist.
  std::filesystem::path input;
  std::filesystem::path output;
  std::filesystem::path errors;
  Nanos time_limit{};
};

// Of each of the two streams that a command writes.
constexpr size_t kMostOutputBytes = size_t{1} << 20;

// Runs it to its end, and then ends whatever it has left running. Returns what it printed. Throws Error if it
// fails or passes a limit, and Stopped if a signal asks this process to stop.
std::string run_command(const Command& command);

}  // namespace lockstep::search
