#pragma once

#include "core/results.h"
#include "live/collector/job.h"

// The latest steps of all ranks, and what the batch pipeline makes of them.
//
// A step is what the job marks as one, or else one turn of the pattern in which a rank's calls repeat. Short
// ones are taken several at a time, since the scheduler's noise would drown them. Ranks that run one program
// count their calls alike, so they are cut at the same calls without a look at their clocks.
namespace lockstep::live {

constexpr size_t kMostWindowSteps = 48;

// Fewer where that many would hold more than a million calls.
constexpr size_t window_steps(int32_t world_size, size_t calls_per_step) {
  return std::clamp<size_t>((size_t{1} << 20) / world_size / calls_per_step, 16, kMostWindowSteps);
}

struct Window {
  struct Part {
    ProbedRank rank;
    std::map<uint16_t, Group> groups;
    std::vector<ProbedCall> calls;  // each with its step of the window
  };

  Roster roster;
  std::vector<Part> parts;  // in order of rank
};

// Also tells the job how many calls its ranks' steps have, so that it keeps enough. Empty if the job has yet
// to make a few steps.
Window cut_window(Job& job);

// Needs the job no more, and takes time in proportion to the window's calls.
RunResult diagnose_window(Window window);

}  // namespace lockstep::live
