#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stages/hang/channels.h"

// Whether the members of one call asked for the same thing, and if not, who strayed.
namespace lockstep::hang {

struct Side {
  RankSet ranks;
  std::string call;  // "broadcast", "all_reduce of 4096 elements"
};

struct Disagreement {
  std::string aspect;       // "operation", "size", "output size", "type", "algorithm" or "splits"
  std::vector<Side> sides;  // the one that is taken to be right comes last
  RankSet strays;           // all sides, on a tie
  std::string decided_by;   // "majority", "history", "siblings" or "nothing"
};

// The majority is taken to be right. Between equal sides, it is the one that did as it had done before, and
// then the one that does as the sibling groups among `channels` do.
std::optional<Disagreement> find_disagreement(const Channel& channel, int64_t sequence,
                                              std::span<const Channel> channels);

}  // namespace lockstep::hang
