#pragma once

#include <span>
#include <vector>

#include "core/units.h"

namespace lockstep {

// [begin, end)
struct Interval {
  Nanos begin{};
  Nanos end{};

  [[nodiscard]] constexpr Nanos length() const { return end - begin; }
  [[nodiscard]] constexpr bool overlaps(Interval other) const {
    return begin < other.end && other.begin < end;
  }
  [[nodiscard]] constexpr Interval shifted(Nanos by) const { return {begin + by, end + by}; }
  [[nodiscard]] constexpr Interval widened(Nanos by) const { return {begin - by, end + by}; }
  auto operator<=>(const Interval&) const = default;
  void serialize(auto& archive) { archive(begin, end); }
};

// A union of intervals. Measuring any window of it takes two binary searches.
class IntervalSet {
 public:
  IntervalSet() = default;
  // In any order; they may overlap.
  explicit IntervalSet(std::vector<Interval> intervals);

  // Sorted, and apart from one another.
  [[nodiscard]] std::span<const Interval> parts() const { return parts_; }
  [[nodiscard]] Nanos length() const { return covered_.empty() ? 0ns : covered_.back(); }
  [[nodiscard]] Nanos length_before(Nanos time) const;
  [[nodiscard]] Nanos length_within(Interval window) const;

  [[nodiscard]] IntervalSet without(const IntervalSet& other) const;

 private:
  std::vector<Interval> parts_;
  std::vector<Nanos> covered_;  // total length up to and including each part
};

}  // namespace lockstep
