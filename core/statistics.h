#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "core/units.h"

namespace lockstep {

// Of at least one value.
double median(std::vector<double> values);

// Of at least one value: the one at this fraction of the way from the least to the greatest, rounding down.
double quantile(std::vector<double> values, double fraction);

// The median absolute deviation, scaled to estimate the standard deviation of normal data.
double robust_sigma(std::vector<double> values);

// For each of two or more values, the median of the others. An outlier is never part of its own yardstick,
// which is what makes two ranks comparable.
std::vector<double> medians_of_others(std::span<const double> values);

// Durations in fixed buckets about 2% wide. Counts are integers, so the order of merging does not matter.
class DurationHistogram {
 public:
  void add(Nanos duration);
  void merge(const DurationHistogram& other);

  [[nodiscard]] int64_t count() const;
  // The middle of the bucket that holds this quantile; 0 when empty.
  [[nodiscard]] Nanos quantile(double fraction) const;

  void serialize(auto& archive) { archive(counts_); }

 private:
  std::map<int32_t, int64_t> counts_;
};

// Numbers the ranges that split each power of two into 2^bits equal parts. Small values are their own bucket.
int32_t log_bucket(int64_t value, int bits);

}  // namespace lockstep
