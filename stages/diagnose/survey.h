#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/exchange.h"
#include "core/results.h"
#include "core/roster.h"
#include "stages/align/align.h"
#include "stages/diagnose/blame.h"
#include "stages/diagnose/profile.h"

namespace lockstep::diagnose {

// The summaries that findings are drawn from.
struct Survey {
  std::vector<RankProfile> ranks;  // in order of rank
  Blame blame;
  bool steps_are_marked = true;  // otherwise they are made up; see slices.h
  Nanos typical_step{};
  Nanos traced_time{};    // the length of a typical rank's steps together
  Nanos pipeline_wait{};  // what the ranks of a role were all charged alike, which is no rank's doing
  Nanos captured_at{};    // the origin of times, since the Unix epoch

  [[nodiscard]] bool on_device() const { return std::ranges::any_of(ranks, &RankProfile::on_device); }
  // Of that rank, or of the nearest that has a trace.
  [[nodiscard]] const RankProfile& profile_of(TraceRank rank) const {
    return *std::ranges::lower_bound(ranks.begin(), ranks.end() - 1, rank, {},
                                     [](const RankProfile& profile) { return profile.row.rank; });
  }
};

// Collective; only the root's result is filled in. Each step's blame is worked out by one process.
Survey survey(const Team& team, const Roster& roster, std::span<const timeline::Timeline> timelines,
              const align::Alignment& alignment);

}  // namespace lockstep::diagnose
