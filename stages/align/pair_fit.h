#pragma once

#include <vector>

#include "core/intervals.h"

// Compares two ranks' clocks through collectives that both took part in.
//
// Starts say nothing, since a straggler starts late. But a synchronizing collective ends at nearly the same
// moment everywhere, so the difference of its ends estimates the offset. And nobody finishes before
// everybody has started, which bounds the offset from both sides whatever the timing.
namespace lockstep::align {

// The kernels of one collective end some microseconds apart even on one clock.
constexpr Nanos kEndResolution = 10us;
// Profilers map device time to host time with about this much jitter.
constexpr Nanos kTimestampJitter = 50us;

// One collective as two ranks saw it, each on its own clock.
struct Sighting {
  Interval first;
  Interval second;

  auto operator<=>(const Sighting&) const = default;
};

// A clock's reading minus that of another, as a line over time.
struct ClockLine {
  double offset_ns = 0;  // at time 0
  double drift = 0;      // ns per ns

  [[nodiscard]] Nanos at(Nanos time) const { return round_nanos(offset_ns + (drift * as_double(time))); }
};

// The second rank's clock against the first's, over the first's time.
struct PairFit {
  ClockLine line;
  Nanos scatter{};        // of the ends about the line, as a standard deviation
  Nanos start_scatter{};  // the same of the starts
  // How far the line may move down and up before some collective would end before it began. If `lowest` is
  // above `highest`, no offset fits: these are not the same collectives.
  Nanos lowest{};
  Nanos highest{};

  [[nodiscard]] bool is_causal() const { return lowest <= highest + kTimestampJitter; }
};

// Of at least one sighting, in any order.
PairFit fit_pair(std::vector<Sighting> sightings);

// The same from messages that the first rank has sent and received, of which there is at least one. A receive
// can end long after its send, though not much before it, so each direction bounds the offset from one side.
// `scatter` is half of the distance between those bounds.
PairFit fit_messages(std::vector<Sighting> sent, std::vector<Sighting> received);

}  // namespace lockstep::align
