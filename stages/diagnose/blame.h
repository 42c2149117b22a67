#pragma once

#include <map>
#include <span>

#include "stages/diagnose/accounting.h"
#include "stages/diagnose/transfers.h"

// Follows each wait back to where the delay began.
//
// The last rank to reach a collective may itself have been kept waiting in another group. So we go through a
// step's collectives backwards. Each moment of a member's wait is shared among the members that had not yet
// arrived. A late member's debt is then split by how its time since the group last met exceeds that of the
// members before it:
//
//   own work   is charged to the rank;
//   transfer   is charged to the collectives that took it;
//   waiting    is added to those earlier waits, which are still to be dealt with;
//   the rest   (unmatched calls, a late start) stays unexplained.
//
// A send and its receive are a collective of two.
namespace lockstep::diagnose {

struct RankBlame {
  Nanos direct{};                      // the waiting of ranks in its own groups
  Nanos knock_on{};                    // the waiting that those ranks then caused
  std::map<TraceRank, Nanos> through;  // `knock_on`, by the rank that carried most of it in each collective

  [[nodiscard]] Nanos total() const { return direct + knock_on; }
  void merge(const RankBlame& other);
  void serialize(auto& archive) { archive(direct, knock_on, through); }
};

// `wait` equals the sum of what is charged to ranks, charged to transfers and unexplained, up to rounding.
// Everything is an integer, so the order of merging does not matter.
struct Blame {
  Nanos wait{};  // exposed, and summed over ranks
  Nanos unexplained{};
  std::map<TraceRank, RankBlame> ranks;
  TransferTallies transfers;

  void merge(const Blame& other);
  void serialize(auto& archive) { archive(wait, unexplained, ranks, transfers); }
};

// `visits` are all ranks' for one task, in any order.
Blame assign_blame(std::span<Visit> visits);

}  // namespace lockstep::diagnose
