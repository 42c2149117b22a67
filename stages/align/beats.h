#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/roster.h"
#include "stages/align/clocks.h"
#include "stages/timeline/timeline.h"

// The rhythm of a rank's calls, by which the root recognises the same calls on another rank.
//
// A job repeats itself, but never exactly. Two ranks' calls end together, so the small irregularities of
// one's ends turn up in the other's, whatever their clocks and step numbers say, and only at the right shift.
namespace lockstep::align {

struct Beat {
  Nanos end{};
  int64_t sequence = -1;
  int32_t number = 0;  // of its step; without steps, its place in the channel

  void serialize(auto& archive) { archive(end, sequence, number); }
};

// The calls of one group, of one kind that names no group, or of one direction between two ranks.
struct Channel {
  uint64_t id = 0;
  bool is_named = false;  // whoever has a channel of this id shares it
  bool on_host = false;
  int64_t calls = 0;
  std::vector<Beat> beats;  // the last call of each step; without steps, the first calls

  void serialize(auto& archive) { archive(id, is_named, on_host, calls, beats); }
};

// Of one capture of a rank. Its size is bounded.
struct Rhythm {
  ClockId id;
  bool whole = true;
  Interval ends;  // from the end of its first call to that of its last
  std::vector<StepId> steps;
  std::vector<Channel> channels;
  std::vector<TraceRank> neighbours;  // lower ranks that may share its unnamed channels

  void serialize(auto& archive) { archive(id.capture, id.rank, whole, ends, steps, channels, neighbours); }
};

std::vector<Rhythm> rhythms_of(const timeline::Timeline& timeline, const Roster& roster);

// What has to be added to one rank's step numbers, or to its times in nanoseconds, to give another's.
struct Shift {
  ClockLine amount;
  double strength = 0;  // of the evidence; only its order matters
};

using ShiftFinder = std::optional<Shift> (*)(const Channel& reference, const Channel& other);

struct Placement {
  size_t part = 0;  // the first of the rhythms that it is connected with
  ClockLine shift;  // to that one
};

// Compares the rhythms, which are in order of id, wherever they share a channel, and joins them along the
// strongest evidence.
std::vector<Placement> place_rhythms(std::span<const Rhythm> rhythms, ShiftFinder find);

// How much the gaps between beats differ if number n of `other` is number n + `shift` of `reference`.
struct Agreement {
  size_t gaps = 0;
  size_t gaps_within = 0;  // of `misfit_ns`
  double misfit_ns = 0;    // typical
  double offset_ns = 0;    // of the reference's clock against the other's
};
Agreement agreement_at(const Channel& reference, const Channel& other, int32_t shift);

// A beat of each with the same sequence number, if they have such.
std::optional<std::pair<Beat, Beat>> common_beat(const Channel& reference, const Channel& other);

}  // namespace lockstep::align
