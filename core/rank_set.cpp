#include "core/rank_set.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace lockstep {

RankSet::RankSet(std::vector<TraceRank> ranks) {
  if (!std::ranges::is_sorted(ranks)) std::ranges::sort(ranks);
  for (const TraceRank rank : ranks) {
    if (ranges_.empty()) {
      ranges_.push_back({.first = rank.value});
      continue;
    }
    Range& range = ranges_.back();
    const int32_t gap = rank.value - range.last();
    if (gap == 0) continue;
    if (range.count == 1 || gap == range.stride) {
      range.stride = gap;
      ++range.count;
    } else {
      ranges_.push_back({.first = rank.value});
    }
  }
}

RankSet RankSet::strided(int64_t first, int64_t stride, int64_t count) {
  if (count == 1) stride = 1;
  const auto within = [](int64_t value, int64_t least) { return value >= least && value <= kMaxRanks; };
  RankSet set;
  if (within(first, 0) && within(stride, 1) && within(count, 1) && first + stride * (count - 1) < kMaxRanks) {
    set.ranges_.push_back(
        {static_cast<int32_t>(first), static_cast<int32_t>(stride), static_cast<int32_t>(count)});
  }
  return set;
}

std::optional<RankSet> RankSet::parse(std::string_view text) {
  std::vector<TraceRank> ranks;
  for (const std::string_view range : split(text, ",")) {
    const std::vector<std::string_view> numbers = split(range, "-:");
    if (!is_digit(range.front()) || !is_digit(range.back()) || numbers.size() > 3) return std::nullopt;
    const auto first = parse_integer(numbers[0]);
    const auto last = numbers.size() > 1 ? parse_integer(numbers[1]) : first;
    const auto stride = numbers.size() > 2 ? parse_integer(numbers[2]) : 1;
    if (!first || !last || !stride || *stride < 1 || *last < *first || *last >= kMaxRanks)
      return std::nullopt;

    RankSet part = strided(*first, *stride, ((*last - *first) / *stride) + 1);
    if (part.empty()) return std::nullopt;
    if (range.size() == text.size()) return part;  // every rank's shard names the whole world
    // A short text could repeat a long range until memory runs out.
    if (std::ssize(ranks) + part.size() > kMaxRanks) return std::nullopt;
    std::ranges::copy(part.to_vector(), std::back_inserter(ranks));
  }
  return RankSet(std::move(ranks));
}

int32_t RankSet::size() const {
  int32_t total = 0;
  for (const Range& range : ranges_) total += range.count;
  return total;
}

bool RankSet::contains(TraceRank rank) const {
  const auto after = std::ranges::upper_bound(ranges_, rank.value, {}, &Range::first);
  if (after == ranges_.begin()) return false;
  const Range& range = *std::prev(after);
  return rank.value <= range.last() && (rank.value - range.first) % range.stride == 0;
}

int64_t RankSet::count_shared(const RankSet& other) const {
  return std::ranges::count_if(to_vector(), [&](TraceRank rank) { return other.contains(rank); });
}

TraceRank RankSet::operator[](int32_t position) const {
  for (const Range& range : ranges_) {
    if (position < range.count) return TraceRank(range.first + (position * range.stride));
    position -= range.count;
  }
  return kNoRank;
}

std::vector<TraceRank> RankSet::to_vector() const {
  std::vector<TraceRank> ranks;
  for (const Range& range : ranges_) {
    for (int32_t i = 0; i < range.count; ++i) ranks.emplace_back(range.first + (i * range.stride));
  }
  return ranks;
}

std::string RankSet::to_string() const {
  std::string text;
  for (const Range& range : ranges_) {
    if (!text.empty()) text += ',';
    text += std::to_string(range.first);
    if (range.count == 1) continue;
    if (range.stride == 1) {
      text += fmt::format("-{}", range.last());
    } else if (range.count == 2) {
      text += fmt::format(",{}", range.last());
    } else {
      text += fmt::format("-{}:{}", range.last(), range.stride);
    }
  }
  return text;
}

}  // namespace lockstep
