#include "core/intervals.h"

#include <algorithm>

namespace lockstep {

IntervalSet::IntervalSet(std::vector<Interval> intervals) {
  std::ranges::sort(intervals, {}, &Interval::begin);
  for (const Interval& next : intervals) {
    if (next.length() <= 0ns) continue;
    if (!parts_.empty() && next.begin <= parts_.back().end) {
      parts_.back().end = std::max(parts_.back().end, next.end);
    } else {
      parts_.push_back(next);
    }
  }
  parts_.shrink_to_fit();
  covered_.reserve(parts_.size());
  for (const Interval& part : parts_) covered_.push_back(length() + part.length());
}

Nanos IntervalSet::length_before(Nanos time) const {
  const size_t begun = std::ranges::lower_bound(parts_, time, {}, &Interval::begin) - parts_.begin();
  if (begun == 0) return 0ns;
  return covered_[begun - 1] - std::max(0ns, parts_[begun - 1].end - time);
}

Nanos IntervalSet::length_within(Interval window) const {
  return window.length() <= 0ns ? 0ns : length_before(window.end) - length_before(window.begin);
}

IntervalSet IntervalSet::without(const IntervalSet& other) const {
  std::vector<Interval> kept;
  auto first_hole = other.parts_.begin();
  for (Interval rest : parts_) {
    while (first_hole != other.parts_.end() && first_hole->end <= rest.begin) ++first_hole;
    for (auto hole = first_hole; hole != other.parts_.end() && hole->begin < rest.end; ++hole) {
      kept.push_back({rest.begin, hole->begin});
      rest.begin = hole->end;
    }
    kept.push_back(rest);
  }
  return IntervalSet(std::move(kept));
}

}  // namespace lockstep
