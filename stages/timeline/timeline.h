#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/trace.h"

// One rank's traces, boiled down to what alignment and diagnosis need. Times are on the rank's own clock,
// counted from the run's origin.
namespace lockstep::timeline {

struct Step {
  StepId id;
  CaptureId capture;
  Interval host;       // the step's mark
  Interval work;       // when its work ran, which on a device can be well behind the host
  bool inner = false;  // not the first or last of a capture of three or more, which the profiler disturbs
};

// One rank's part in a collective, a send or a receive.
struct Call {
  Interval span;
  Nanos issued{};  // by the host; all members of a group issue its calls in the same order
  ByteCount size = kUnknownSize;
  GroupKey group = kNoGroup;
  int64_t sequence = -1;
  uint64_t lane = 0;  // the id of the stream or worker thread, which usually serves one group
  StepId step;
  CaptureId capture;
  Op op = Op::kOther;
  Backend backend = Backend::kDevice;
  bool timed = true;  // false if the kernel was lost; the call still keeps its place in the order
};

struct Timeline {
  TraceRank rank;
  bool on_device = false;  // otherwise the host's own work is the computation
  bool whole = true;       // no capture was cut short
  std::vector<Group> groups;
  std::vector<Step> steps;  // in order of time
  std::vector<Call> calls;  // in order of issue
  IntervalSet busy;         // surely computing, and so not held up by communication
  IntervalSet loading;      // in the data loader
};

TableSet tables_needed(bool on_device);

// `captures` are in order of time, and their events are counted from the run's origin.
Timeline build_timeline(TraceRank rank, std::span<const Trace> captures);

}  // namespace lockstep::timeline
