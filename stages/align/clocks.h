#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/exchange.h"
#include "core/roster.h"
#include "stages/align/matcher.h"
#include "stages/align/pair_fit.h"

// Puts all ranks on one clock.
//
// In each synchronizing collective, a member is compared with the first member on its host, and that one
// with the first of all. Each such pair of ranks is an edge of a graph with about as many edges as ranks.
// A rank's offset is the sum along its most certain path to the lowest rank. An edge counts as zero unless
// the evidence shows otherwise, so clocks that are right are left alone. Pipeline stages may share no
// collective; their messages then make edges, which are used only where there is no other path.
namespace lockstep::align {

// Clocks get adjusted between captures, so each capture of a rank has its own.
struct ClockId {
  CaptureId capture;
  TraceRank rank;

  auto operator<=>(const ClockId&) const = default;
};

struct Clock {
  ClockId id;
  ClockId reference;  // only clocks with the same reference can be compared
  ClockLine ahead;    // of the reference, over the reference's time
  Nanos error{};

  [[nodiscard]] Nanos corrected(Nanos reading) const {
    return reading - ahead.at(reading - ahead.at(reading));
  }
};

class Clocks {
 public:
  Clocks() = default;
  explicit Clocks(std::vector<Clock> sorted) : clocks_(std::move(sorted)) {}

  // A clock that was compared with no other is its own reference.
  [[nodiscard]] Clock of(ClockId id) const;
  [[nodiscard]] Nanos largest_error() const;

 private:
  std::vector<Clock> clocks_;
};

// Collective; every process passes the collectives that it owns, and gets all clocks.
Clocks solve_clocks(Exchange& exchange, const Roster& roster, std::span<const Members> collectives);

}  // namespace lockstep::align
