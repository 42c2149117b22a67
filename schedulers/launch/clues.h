#pragma once

#include <cstdint>
#include <string_view>

namespace lockstep::schedulers {

// What a line of a log says about why its job failed, from the least telling to the most.
enum class Clue : uint8_t {
  kNone,
  kAftermath,    // a launcher's summary, or a rank that has lost its peer
  kComplaint,    // speaks of an error
  kFault,        // an exception, a failed assertion or a fatal signal
  kKill,         // a process got SIGKILL, which is how the kernel takes memory back
  kOutOfMemory,  // an allocation failed, or the kernel or Slurm says why it killed
};

struct LineReading {
  Clue clue = Clue::kNone;
  size_t column = 0;  // of the words that say so
};

LineReading read_clue(std::string_view line);

}  // namespace lockstep::schedulers
