#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/results.h"
#include "stages/timeline/timeline.h"

// Decides which calls on different ranks are one collective. Each rank names its calls on its own; the calls
// with one name meet at one process, which checks that they agree.
namespace lockstep::align {

// Outside a step, a call's place says nothing of what it is for.
constexpr int32_t kNoSlot = -1;

// One rank's call, on its way to the process that owns its collective.
struct CallRecord {
  CollectiveKey key;
  GroupKey group;
  Interval span;  // on the rank's clock
  ByteCount size;
  StepId step;
  TraceRank rank;
  CaptureId capture;
  ProcessId home;     // which holds the rank's timeline
  uint32_t call = 0;  // a position in Timeline::calls
  int32_t series_index = 0;
  int32_t series_length = 0;
  int32_t group_size = 0;
  Op op = Op::kOther;  // kSendRecv for either end of a message
  MatchBasis basis = MatchBasis::kOrderInStep;
  bool sends : 1 = false;
  bool upwards : 1 = false;  // these two as in Call
  bool alone : 1 = true;
};
static_assert(sizeof(CallRecord) == 80);

// Names the timed calls that have a group. `groups` gives each call's.
std::vector<CallRecord> name_calls(const timeline::Timeline& timeline, std::span<const GroupKey> groups,
                                   const std::map<GroupKey, int32_t>& group_sizes, ProcessId home);

using Members = std::span<const CallRecord>;

struct Matches {
  std::vector<Members> collectives;  // each with two or more members, in order of rank
  // The calls that fit none. Their series cannot be trusted if they are `disputed`.
  std::vector<CallRecord> disputed;
  std::vector<CallRecord> alone;
};

// Sorts `records`, which the collectives then refer to. A member that disagrees with most on the operation,
// the size or the length of the series is left out, because its order cannot be trusted.
Matches match(std::vector<CallRecord>& records);

}  // namespace lockstep::align
