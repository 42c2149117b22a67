#pragma once

#include "core/trace.h"

// How profilers differ, where that matters after their files have been read.
namespace lockstep {

// Its times count from the Unix epoch, so its captures can be dated and told apart by when they were made.
constexpr bool has_dates(Profiler profiler) {
  return profiler != Profiler::kXla && profiler != Profiler::kTimeline;
}

// It writes a file for each host, or for some of a host's ranks, and need not say which ranks those are.
constexpr bool writes_host_files(Profiler profiler) {
  return profiler == Profiler::kXla || profiler == Profiler::kNsight;
}

// It sees no operators, and uses Role::kCommOperator for the time in which calls went unrecorded.
constexpr bool marks_unrecorded_calls(Profiler profiler) {
  return profiler == Profiler::kTimeline || profiler == Profiler::kProbe;
}

// Its marks span the steps' work on the device, and the time between them is not recorded.
constexpr bool marks_device_steps(Profiler profiler) { return profiler == Profiler::kTimeline; }

// A copy spans all that lies between asking for the data and using it, as on a TPU. So the device need not be
// busy with one that is under way.
constexpr bool has_prefetching_copies(Profiler profiler) { return profiler == Profiler::kXla; }

}  // namespace lockstep
