#include "core/statistics.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace lockstep {
namespace {

TEST(Statistics, MedianAndSigmaIgnoreAnOutlier) {
  EXPECT_EQ(median({4, 1, 1000, 2}), 3);
  EXPECT_DOUBLE_EQ(robust_sigma({1, 2, 3, 4, 1000}), 1.4826);
}

RC_GTEST_PROP(Statistics, MediansOfOthersLeaveEachValueOut, (const std::vector<int8_t>& numbers)) {
  RC_PRE(numbers.size() >= 2U);
  const std::vector<double> values(numbers.begin(), numbers.end());
  const std::vector<double> medians = medians_of_others(values);
  for (ptrdiff_t i = 0; i < std::ssize(values); ++i) {
    std::vector<double> others = values;
    others.erase(others.begin() + i);
    RC_ASSERT(medians[i] == median(others));
  }
}

RC_GTEST_PROP(DurationHistogram, IsAccurateToTwoPercent, (uint32_t nanoseconds)) {
  DurationHistogram histogram;
  histogram.add(Nanos(nanoseconds));
  RC_ASSERT(std::abs(as_double(histogram.quantile(0.5)) - nanoseconds) <= 0.02 * nanoseconds);
}

TEST(DurationHistogram, MergesCounts) {
  DurationHistogram a;
  DurationHistogram b;
  a.add(10ns);
  for (const Nanos duration : {20ns, 30ns, 40ns}) b.add(duration);
  a.merge(b);
  EXPECT_EQ(a.count(), 4);
  EXPECT_EQ(a.quantile(0.25), 10ns);
  EXPECT_EQ(a.quantile(0.75), 30ns);
}

}  // namespace
}  // namespace lockstep
