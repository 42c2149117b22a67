#pragma once

#include <string>
#include <vector>

#include "live/alerts/outlets.h"
#include "live/collector/settings.h"

namespace lockstep::live {

struct WatchSettings {
  CollectorSettings collector;
  OutletSettings outlets;
  std::string job;  // empty for the one that the environment names
  std::vector<std::string> command;
};

// Runs the command under the probes, with an agent and a collector in this process. Returns its status.
// Throws only before the command has started. Call it before any thread has been made.
int watch(const WatchSettings& settings);

}  // namespace lockstep::live
