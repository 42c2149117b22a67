#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ids.h"

namespace lockstep {

// A sorted set of ranks, kept as strided ranges. Every rank knows the world group, so plain lists would
// take memory quadratic in the size of the job.
class RankSet {
 public:
  RankSet() = default;
  explicit RankSet(std::vector<TraceRank> ranks);
  // Empty unless every rank lies in [0, kMaxRanks).
  static RankSet strided(int64_t first, int64_t stride, int64_t count);
  // The inverse of to_string().
  static std::optional<RankSet> parse(std::string_view text);

  [[nodiscard]] bool empty() const { return ranges_.empty(); }
  [[nodiscard]] int32_t size() const;
  [[nodiscard]] bool contains(TraceRank rank) const;
  // Takes time in proportion to the size of this set.
  [[nodiscard]] int64_t count_shared(const RankSet& other) const;
  [[nodiscard]] TraceRank operator[](int32_t position) const;
  [[nodiscard]] std::vector<TraceRank> to_vector() const;
  // In Slurm's array notation: "0-3,8,16-64:8".
  [[nodiscard]] std::string to_string() const;

  auto operator<=>(const RankSet&) const = default;
  void serialize(auto& archive) { archive(ranges_); }

 private:
  struct Range {
    int32_t first = 0;
    int32_t stride = 1;
    int32_t count = 1;

    [[nodiscard]] int32_t last() const { return first + (stride * (count - 1)); }
    auto operator<=>(const Range&) const = default;
    void serialize(auto& archive) { archive(first, stride, count); }
  };

  std::vector<Range> ranges_;  // built greedily from the lowest rank, so equal sets have equal ranges
};

}  // namespace lockstep
