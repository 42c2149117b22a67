#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/results.h"
#include "stages/timeline/timeline.h"

// Decides which calls on different ranks are one collective. Each rank names its calls on its own; the calls
// with one name meet at one process, which checks that they agree.
namespace lockstep::align {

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
  Op op = Op::kOther;
  MatchBasis basis = MatchBasis::kOrderInStep;
};
static_assert(sizeof(CallRecord) == 80);

// Names the timed collective calls that have a group. `groups` gives each call's.
std::vector<CallRecord> name_calls(const timeline::Timeline& timeline, std::span<const GroupKey> groups,
                                   const std::map<GroupKey, int32_t>& group_sizes, ProcessId home);

// Sorts `records`, and returns the collectives in order of key, each with two or more members in order of
// rank. A member that disagrees with most on the operation, the size or the length of the series is left out,
// because its order cannot be trusted.
std::vector<std::span<const CallRecord>> match(std::vector<CallRecord>& records);

}  // namespace lockstep::align
