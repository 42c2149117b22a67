#pragma once

#include <span>
#include <vector>

#include "stages/align/align.h"
#include "whatif/program.h"

namespace lockstep::whatif {

struct Sampling {
  size_t most_steps = 1;
  bool is_coarse = false;  // see coarsen()
};

// For some of the rank's measured steps; without any, for its first capture. They have to be built while its
// events are in memory, which is before the ranks have agreed on steps. So each rank takes the same stretches
// of its own.
std::vector<Program> build_programs(std::span<const Trace> captures, const timeline::Timeline& timeline,
                                    Sampling sampling);

// Gives them what alignment found out about the timeline at that `position`.
void add_alignment(std::span<Program> programs, const timeline::Timeline& timeline,
                   const align::Alignment& alignment, size_t position);

}  // namespace lockstep::whatif
