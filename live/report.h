#pragma once

#include <vector>

#include "core/probed.h"
#include "live/counters/sample.h"

// What an agent tells the collector, and what it hears back.
namespace lockstep::live {

// All that is new of one rank. It stands by itself, so a collector that has just started needs no other.
struct Report {
  ProbedRank rank;
  Nanos taken{};                    // on the clock of the calls
  std::vector<ProbedGroup> groups;  // those that it is in or that the calls here name, in order of row
  uint64_t first_row = 0;           // how many calls its queue had held before `ended`
  std::vector<ProbedCall> ended;    // in the order of the queue
  std::vector<ProbedCall> open;     // in order of position
  bool is_behind = false;           // more have ended than fit here, so `open` may be newer than `ended`
  int64_t dropped = 0;              // since its start
  int32_t unlisted = 0;             // calls in flight that `open` lacks
  bool closed = false;              // it has left the job in good order
  Sample sample;                    // kGone once the process has ended, closed or not
};

// An agent sends one every heartbeat, with a report of each of its rings, new calls or not.
using Batch = std::vector<Report>;

constexpr Nanos kHeartbeat = 50ms;

// A batch costs the collector as much as fifty calls do, so the agents of a large job send fewer.
constexpr Nanos heartbeat_for(int32_t world_size) { return kHeartbeat * std::clamp(world_size / 512, 1, 8); }

// The rows before `stored_rows` are in the collector's files, and the agent may let the probe write over
// them. Later ones have to be sent again after a broken connection; the collector knows those that it already
// has.
struct Receipt {
  RingId ring;
  uint64_t stored_rows = 0;
};

// The collector, or the way to it.
class Sink {
 public:
  virtual ~Sink() = default;
  // Every report must be sound. Several threads may call at once. Returns a receipt for each report; that of
  // a rank which is closed or gone covers all that it has sent.
  virtual std::vector<Receipt> take(Batch batch) = 0;
};

}  // namespace lockstep::live
