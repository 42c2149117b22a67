#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/algorithms.h"
#include "whatif/record/programs.h"

namespace lockstep::pipeline {

// Programs are built while a rank's events are in memory, which is before alignment.
using RankPrograms = std::map<TraceRank, std::vector<whatif::Program>>;

// In the order of the `timelines`, and with what their `alignment` found.
inline std::vector<whatif::Program> aligned_programs(RankPrograms by_rank,
                                                     std::span<const timeline::Timeline> timelines,
                                                     const align::Alignment& alignment) {
  std::vector<whatif::Program> programs;
  for (size_t i = 0; i < timelines.size(); ++i) {
    std::vector<whatif::Program>& own = by_rank[timelines[i].rank];
    whatif::add_alignment(own, timelines[i], alignment, i);
    append(programs, std::move(own));
  }
  return programs;
}

}  // namespace lockstep::pipeline
