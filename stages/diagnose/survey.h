#pragma once

#include <span>
#include <vector>

#include "core/exchange.h"
#include "core/results.h"
#include "core/roster.h"
#include "stages/align/align.h"
#include "stages/diagnose/blame.h"

namespace lockstep::diagnose {

struct RankProfile {
  RankRow row;
  uint64_t role = 0;  // equal for ranks that run the same program, such as one pipeline stage's
  bool whole = true;
  bool on_device = false;
  std::vector<StepRow> steps;  // in order of time, on the common clock

  void serialize(auto& archive) { archive(row, role, whole, on_device, steps); }
};

// The summaries that findings are drawn from.
struct Survey {
  std::vector<RankProfile> ranks;  // in order of rank
  Blame blame;
  bool steps_are_marked = true;  // otherwise they are made up; see slices.h
  Nanos typical_step{};
  Nanos traced_time{};  // the length of a typical rank's steps together
};

// Collective; only the root's result is filled in. Each step's blame is worked out by one process.
Survey survey(const Team& team, const Roster& roster, std::span<const timeline::Timeline> timelines,
              const align::Alignment& alignment);

}  // namespace lockstep::diagnose
