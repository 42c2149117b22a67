#pragma once

#include <vector>

#include "core/records.h"

// Boils one rank's record down to where it stands. A standing has a bounded size for each group, so one
// process can hold those of all ranks.
namespace lockstep::hang {

// How many of the calls before a call are compared, to tell whether it comes in its usual place.
constexpr int32_t kContextCalls = 16;
constexpr int32_t kHabitual = kContextCalls + 1;

struct KeptCall : RecordedCall {
  bool at_front = false;   // no other call holds it up; hosts enqueue far ahead of their devices
  bool overtaken = false;  // a later call has finished, so the rank need not be waiting for this one
  // 0 if the rank never made such a call before; else one more than the calls that led up to both alike.
  int32_t familiarity = 0;
  Nanos longest_before{};  // from such a call to the rank's next one; 0 if there was none

  void serialize(auto& archive) {
    RecordedCall::serialize(archive);
    archive(at_front, overtaken, familiarity, longest_before);
  }
};

enum class Traffic : uint8_t {
  kCollectives,
  kSends,
  kReceives,
  kUnaddressed,  // transfers whose peer was not recorded
};

// The calls that one counter numbers: a group's collectives, or its sends to one peer, or its receives from
// one. The recorder counts all of a group's transfers together, so those are numbered anew here.
struct Lane {
  int32_t group = 0;  // a row of Standing::groups
  Traffic traffic = Traffic::kCollectives;
  int32_t peer = -1;  // its place in the group
  int64_t entered = 0;
  int64_t finished = 0;           // this one and all before it
  bool counts_from_start = true;  // false for transfers once the ring has wrapped
  std::vector<KeptCall> calls;    // the last that finished and the first that did not, in order

  [[nodiscard]] const KeptCall* find(int64_t sequence) const;
  void serialize(auto& archive) {
    archive(group, traffic, peer, entered, finished, counts_from_start, calls);
  }
};

struct Standing {
  TraceRank rank;
  bool frozen = false;    // its watchdog had stopped
  bool from_log = false;  // see RankRecord
  Nanos last_seen{};
  Nanos last_call{};  // when it was made
  int64_t last_position = -1;
  Nanos longest_gap{};  // between its latest calls; 0 if it has no history
  int64_t calls = 0;
  int64_t pending_calls = 0;
  std::vector<RecordedGroup> groups;
  std::vector<Lane> lanes;

  void serialize(auto& archive) {
    archive(rank, frozen, from_log, last_seen, last_call, last_position, longest_gap, calls, pending_calls,
            groups, lanes);
  }
};

Standing find_standing(TraceRank rank, RankRecord record);

}  // namespace lockstep::hang
