#include "core/statistics.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace lockstep {
namespace {

constexpr int kHistogramBits = 5;

int64_t bucket_middle(int32_t bucket) {
  const int shift = std::max(0, (bucket >> kHistogramBits) - 1);
  const int64_t leading = bucket - (shift << kHistogramBits);
  return (leading << shift) + ((int64_t{1} << shift) / 2);
}

}  // namespace

double median(std::vector<double> values) {
  const auto upper = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), upper, values.end());
  if (values.size() % 2 == 1) return *upper;
  return (*std::max_element(values.begin(), upper) + *upper) / 2;
}

double quantile(std::vector<double> values, double fraction) {
  const auto chosen =
      values.begin() + static_cast<ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, chosen);
  return *chosen;
}

double robust_sigma(std::vector<double> values) {
  const double centre = median(values);
  for (double& value : values) value = std::abs(value - centre);
  return 1.4826 * median(std::move(values));
}

std::vector<double> medians_of_others(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  const size_t others = values.size() - 1;

  std::vector<double> medians;
  medians.reserve(values.size());
  for (const double value : values) {
    const auto other = [&](size_t i) { return sorted[i] < value ? sorted[i] : sorted[i + 1]; };
    medians.push_back((other((others - 1) / 2) + other(others / 2)) / 2);
  }
  return medians;
}

int32_t log_bucket(int64_t value, int bits) {
  if (value <= 0) return 0;
  const int shift = std::max(0, static_cast<int>(std::bit_width(static_cast<uint64_t>(value))) - bits - 1);
  return (shift << bits) + static_cast<int32_t>(value >> shift);
}

void DurationHistogram::add(Nanos duration) { ++counts_[log_bucket(duration.count(), kHistogramBits)]; }

void DurationHistogram::merge(const DurationHistogram& other) {
  for (const auto& [bucket, entries] : other.counts_) counts_[bucket] += entries;
}

int64_t DurationHistogram::count() const {
  int64_t total = 0;
  for (const auto& [bucket, entries] : counts_) total += entries;
  return total;
}

Nanos DurationHistogram::quantile(double fraction) const {
  auto remaining = static_cast<int64_t>(std::ceil(fraction * static_cast<double>(count())));
  for (const auto& [bucket, entries] : counts_) {
    remaining -= entries;
    if (remaining <= 0) return Nanos(bucket_middle(bucket));
  }
  return 0ns;
}

}  // namespace lockstep
