#pragma once

#include <span>
#include <vector>

#include "stages/hang/standing.h"

// Joins the ranks' lanes into channels: a group's collectives, or the transfers from one rank to another.
//
// NCCL's dumps declare each group's members. Gloo's dumps and logs do not: there a group is the ranks that
// name it, and those who never did can only be inferred from its siblings.
namespace lockstep::hang {

// A member that has a record.
struct Seat {
  const Standing* standing = nullptr;
  const Lane* lane = nullptr;  // none if the record does not mention the channel
  int64_t shift = 0;           // from the channel's numbers to the lane's

  [[nodiscard]] TraceRank rank() const { return standing->rank; }
  [[nodiscard]] int64_t entered() const { return lane == nullptr ? 0 : lane->entered - shift; }
  [[nodiscard]] int64_t finished() const { return lane == nullptr ? 0 : lane->finished - shift; }
  [[nodiscard]] const KeptCall* call(int64_t sequence) const {
    return lane == nullptr ? nullptr : lane->find(sequence + shift);
  }
};

struct Channel {
  Group group;                              // with the members that are known
  Traffic traffic = Traffic::kCollectives;  // kSends for both ends of a transfer
  bool declared = false;                    // there are no other members
  bool aligned = true;      // the ends count from the same call, and not each from its first pending one
  std::vector<Seat> seats;  // in order of rank
  // Ranks that are or may be members, and of which it is not known whether they came: those without a record,
  // and, where members are inferred, idle ranks that are in none of its siblings.
  RankSet unheard;
};

// `standings` are in order of rank, and have to outlive the channels.
std::vector<Channel> join_lanes(std::span<const Standing> standings, int32_t world_size);

// The ranks that there must be. A group of one that waits, or one smaller than its siblings, shows that the
// highest ranks are missing.
int32_t least_world_size(std::span<const Standing> standings);

}  // namespace lockstep::hang
