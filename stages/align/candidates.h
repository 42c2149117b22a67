#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/roster.h"
#include "stages/align/signature.h"

// The groups that a lane might serve, and how well each fits the calls' times.
namespace lockstep::align {

struct LaneOfRank {
  const Signature* signature;
  const Lane* lane;
};

// Names a candidate in a way that holds across ranks.
struct Shape {
  int32_t size = 0;
  int32_t ordinal = 0;  // among the rank's candidates of that size

  auto operator<=>(const Shape&) const = default;
};

// The groups that the rank declares for the lane's backend; if there are none, the regular groups that a
// device mesh of any shape would give it.
std::map<Shape, Group> candidates_for(LaneOfRank subject, const Roster& roster);

// Over pairs of ranks that the candidate puts together.
struct Fit {
  Shape shape;
  Nanos end_scatter{};
  Nanos start_scatter{};
};

// Tests the candidates of `lanes`, which have one purpose, and returns those that are not ruled out.
// `signatures` are all ranks', in order.
std::vector<Fit> fit_candidates(std::span<const LaneOfRank> lanes, std::span<const Signature> signatures,
                                const Roster& roster);

}  // namespace lockstep::align
