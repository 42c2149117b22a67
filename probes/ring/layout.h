#pragma once

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string>

// The file in shared memory through which one process's probes talk to the node's agent.
//
// A call is written to a *seat* when it is entered, and moves to the *queue* when it ends. The queue may
// overflow, but the seats and each group's counter always say where the rank stands, so a dropped record
// never looks like a hang. The agent writes only `tail`, and only once the collector has stored what lies
// before it. The queue is therefore the agent's buffer too, and outlives it.
namespace lockstep::probes {

constexpr uint64_t kRingMagic = 0x01'47'4e'49'52'54'53'4c;  // "LSTRING" and the layout's version
constexpr std::string_view kRingSuffix = ".ring";

constexpr size_t kGroupRows = 4096;
constexpr size_t kSeats = 1024;
constexpr size_t kQueueRows = 32768;

// A rank that polls a call at least this often waits for it, whether it spins or dozes in between.
constexpr int64_t kLongestTurnOfPollingNs = 3'000'000;

inline std::string ring_folder() {
  const char* chosen = std::getenv("LOCKSTEP_RINGS");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/dev/shm/lockstep-" + std::to_string(getuid());
}

// Times are in ns on CLOCK_MONOTONIC.
struct Call {
  static constexpr uint8_t kUneven = 2;
  static constexpr uint8_t kQueued = 4;    // it is a device's, which has not started it
  static constexpr uint8_t kAfterGap = 8;  // records were dropped just before this one

  int64_t position;  // among all of the rank's calls, in order of entry, from 0
  int64_t sequence;  // among the group's collectives, from 1; 0 for a send or receive
  int64_t start_ns;
  int64_t awaited_ns;  // since when the rank waits for it; 0 while it does not
  int64_t end_ns;      // in a seat: when the rank last polled it in vain, unless it is waiting now
  int64_t bytes;
  int32_t step;  // how many had been marked
  int32_t peer;
  uint16_t group;
  uint8_t op;
  uint8_t type;
  uint8_t flags;
  std::array<uint8_t, 3> unused;
};
static_assert(sizeof(Call) == 64);

// A reader copies `call` between two loads of `stamp`, and trusts the copy if both give the same published
// value. In a seat that is the call's position + 1; in the queue, the row's number since the start + 1.
struct Slot {
  static constexpr uint64_t kFree = 0;
  static constexpr uint64_t kBeingWritten = UINT64_MAX;

  std::atomic<uint64_t> stamp;
  Call call;
};

struct GroupRow {
  enum State : uint8_t { kUnused, kJoined, kLeft };

  std::atomic<int64_t> entered;  // collectives
  uint64_t id;
  int32_t size;
  int32_t place;
  std::atomic<State> state;  // set last
  uint8_t library;
  std::array<char, 38> name;  // ends in NUL
};
static_assert(sizeof(GroupRow) == 64);

// Written before the file gets its name, and never again. The texts end in NUL.
struct Identity {
  uint64_t magic;
  uint64_t id;  // random
  int64_t pid;
  int64_t epoch_ns;  // what to add to a time to count it from the Unix epoch
  int32_t rank;
  int32_t world_size;
  std::array<char, 128> job;  // LOCKSTEP_JOB, or else SLURM_JOB_ID; may be empty
  std::array<char, 128> launch;
  std::array<char, 128> host;  // LOCKSTEP_HOST, or else SLURMD_NODENAME, or else the system's name
};

// The process holds a write lock (F_SETLK) on the file for as long as it lives. Unlike a pid, that cannot be
// reused or inherited, and F_GETLK names the holder in the asker's own pid namespace.
struct Ring {
  Identity identity;

  alignas(64) std::atomic<int64_t> positions;  // calls entered
  std::atomic<uint64_t> head;                  // rows of the queue that have been claimed
  std::atomic<int64_t> dropped;                // calls that have ended, and are in no row
  std::atomic<int32_t> unseated;               // calls in flight that found no seat, or no group
  std::atomic<int32_t> steps;
  std::atomic<int32_t> groups;  // rows that have been claimed
  std::atomic<bool> has_gap;    // since the last row
  std::atomic<bool> closed;

  alignas(64) std::atomic<uint64_t> tail;  // rows that may be written over

  alignas(64) std::array<GroupRow, kGroupRows> group_rows;
  std::array<Slot, kSeats> seats;
  std::array<Slot, kQueueRows> queue;
};
static_assert(std::atomic<uint64_t>::is_always_lock_free);

}  // namespace lockstep::probes
