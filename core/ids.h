#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace lockstep {

// An integer that converts neither to nor from other kinds of id.
template <class Tag, class Rep>
struct Id {
  Rep value = 0;

  constexpr Id() = default;
  constexpr explicit Id(Rep number) : value(number) {}

  static constexpr Id at(size_t position) { return Id(static_cast<Rep>(position)); }
  [[nodiscard]] constexpr size_t index() const { return static_cast<size_t>(value); }

  auto operator<=>(const Id&) const = default;
  void serialize(auto& archive) { archive(value); }
  friend constexpr Rep format_as(Id id) { return id.value; }
};

using TraceRank = Id<struct TraceRankTag, int32_t>;           // a rank of the traced job
using ProcessId = Id<struct ProcessIdTag, int32_t>;           // one of our own processes
using DeviceIndex = Id<struct DeviceIndexTag, int32_t>;       // a device's number on its host
using NameId = Id<struct NameIdTag, uint32_t>;                // a row of one trace's dictionary
using TrackId = Id<struct TrackIdTag, uint32_t>;              // a thread or stream of one trace
using CaptureId = Id<struct CaptureIdTag, int32_t>;           // which of a rank's successive captures
using GroupKey = Id<struct GroupKeyTag, uint64_t>;            // a communication group, the same on every rank
using CollectiveKey = Id<struct CollectiveKeyTag, uint64_t>;  // one collective, the same on every rank

constexpr TraceRank kNoRank{-1};
constexpr DeviceIndex kNoDevice{-1};
constexpr ProcessId kRoot{0};
constexpr GroupKey kNoGroup{0};
constexpr CollectiveKey kUnmatched{0};

// The most ranks that a job may declare.
constexpr int32_t kMaxRanks = 1 << 20;

// A step, the same on every rank. Numbers start again when the profiler does, so `repeat` counts how
// often they have.
struct StepId {
  int32_t repeat = 0;
  int32_t number = -1;

  [[nodiscard]] constexpr bool valid() const { return number >= 0; }
  auto operator<=>(const StepId&) const = default;
  void serialize(auto& archive) { archive(repeat, number); }
};

}  // namespace lockstep
