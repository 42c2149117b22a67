#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/enum_names.h"
#include "core/units.h"

// What the system says of one rank's process at one moment. Counters run from any start, so only their
// differences mean anything, and a lost sample loses nothing.
namespace lockstep::live {

enum class ProcessState : uint8_t { kUnknown, kRunning, kSleeping, kInDiskWait, kStopped, kGone };
constexpr auto spellings(ProcessState) {
  return spelled("unknown", "running", "sleeping", "in_disk_wait", "stopped", "gone");
}

struct Sample {
  ProcessState state = ProcessState::kUnknown;
  Nanos cpu{};
  Nanos run_queue{};  // ready to run, and without a core
  int64_t voluntary_switches = 0;
  int64_t involuntary_switches = 0;
  int64_t written_bytes = 0;  // to files
};

}  // namespace lockstep::live
