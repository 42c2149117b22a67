#pragma once

#include <optional>
#include <vector>

#include "probes/tuner/tuner.h"

// How a group's members come to use the same setting in every call, with no channel in band.
//
// No exchange of messages that may be lost can give that without waiting for somebody. So the calls of a
// class are cut into epochs, and each epoch has a register that can be written once. The leader offers a plan
// ahead of time. A member that gets there first closes the register empty. All then use what it holds, and
// nobody ever waits for another process: only for a register that cannot be reached.
namespace lockstep::probes::agreement {

using Epoch = uint32_t;

constexpr uint64_t kForEver = UINT64_MAX;

// Plain bytes.
struct Plan {
  uint64_t calls = 0;   // in the epoch
  tuner::Round round;   // its first calls, which are timed
  tuner::Setting rest;  // for its other calls, and for empty epochs after it
};

// Nothing, if it was closed empty.
using Register = std::optional<Plan>;

// One member's time in one call, waiting included. Plain bytes.
struct Sample {
  Epoch epoch = 0;
  uint32_t call = 0;      // within the epoch
  uint64_t sequence = 0;  // the library's own number, which shows that members mean the same call
  tuner::Timing timing;
};

// From a member to the leader. Each replaces the last, and any may be late or lost.
struct Letter {
  static constexpr size_t kMostSamples = 256;

  Epoch reached = 0;      // it will never need this register again, nor an earlier one
  Epoch timed_until = 0;  // no more samples will come of the epochs before this
  std::vector<Sample> samples;
};

// One member's view of what the group shares for one class of calls. Member 0 is the leader.
// Groups of different sizes never use the same board, even one after the other.
// Any operation may fail, and one that seems to have failed may still take effect, however late.
class Board {
 public:
  virtual ~Board() = default;

  // True only for the first process ever to ask for this member's seat.
  virtual bool take_seat() = 0;
  virtual bool leader_is_seated() = 0;

  // Writes the register, unless it has been written.
  virtual void offer(Epoch epoch, const Plan& plan) = 0;
  // Closes it, unless it has been written. Returns what it holds, or nothing if that cannot be told now.
  virtual std::optional<Register> close(Epoch epoch) = 0;
  virtual void erase(Epoch epoch) = 0;

  virtual void post(const Letter& letter) = 0;
  virtual std::optional<Letter> letter_from(int member) = 0;
};

}  // namespace lockstep::probes::agreement
