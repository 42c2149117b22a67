#pragma once

#include <vector>

#include "simulate/program.h"

namespace lockstep::simulate {

inline constexpr Nanos kNotYet{-1};

// When an instruction ran, in true time from the start of its capture.
struct Timing {
  Nanos host_start = kNotYet;
  Nanos host_end = kNotYet;
  Nanos device_start = kNotYet;
  Nanos device_end = kNotYet;
};

struct RankRun {
  Program program;
  std::vector<Timing> timings;  // one for each instruction

  [[nodiscard]] Nanos finish() const { return timings.back().host_end; }
};

// Indexed by rank.
using Run = std::vector<RankRun>;

// Runs every rank's program. A host goes through its instructions in order and stops only to synchronize. A
// stream starts an instruction once it is launched and those that it depends on have ended. A transfer begins
// when the last member's kernel has started. Every time is thus a function of earlier times, and the order in
// which ranks are advanced does not matter.
Run execute(const Layout& layout, const Conditions& conditions);

}  // namespace lockstep::simulate
