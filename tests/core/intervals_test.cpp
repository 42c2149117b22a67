#include "core/intervals.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <bitset>

namespace lockstep {
namespace {

constexpr int kSpan = 64;
using Bits = std::bitset<kSpan>;

Interval any_interval() { return {Nanos(*rc::gen::inRange(0, kSpan)), Nanos(*rc::gen::inRange(0, kSpan))}; }

Bits bits_of(std::span<const Interval> intervals) {
  Bits bits;
  for (const Interval interval : intervals) {
    for (Nanos at = interval.begin; at < interval.end; ++at) bits.set(at.count());
  }
  return bits;
}

std::vector<Interval> any_intervals() {
  std::vector<Interval> intervals(*rc::gen::inRange(0, 8));
  std::ranges::generate(intervals, any_interval);
  return intervals;
}

RC_GTEST_PROP(IntervalSet, MeasuresLikeASetOfBits, ()) {
  const std::vector<Interval> intervals = any_intervals();
  const Interval window = any_interval();
  const IntervalSet set(intervals);
  RC_ASSERT(bits_of(set.parts()) == bits_of(intervals));
  RC_ASSERT(set.length_within(window) == Nanos((bits_of(intervals) & bits_of({&window, 1})).count()));
}

RC_GTEST_PROP(IntervalSet, SubtractsLikeASetOfBits, ()) {
  const std::vector<Interval> a = any_intervals();
  const std::vector<Interval> b = any_intervals();
  RC_ASSERT(bits_of(IntervalSet(a).without(IntervalSet(b)).parts()) == (bits_of(a) & ~bits_of(b)));
}

}  // namespace
}  // namespace lockstep
