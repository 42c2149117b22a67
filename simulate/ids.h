#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace lockstep::simulate {

template <class Tag>
struct Id {
  int value = 0;

  friend constexpr auto operator<=>(Id, Id) = default;
};

// Unique in the job, even where each serving replica calls its first rank 0.
using Rank = Id<struct RankTag>;
using Host = Id<struct HostTag>;
using Step = Id<struct StepTag>;
using LinkId = Id<struct LinkTag>;
using GroupId = Id<struct GroupTag>;

using Nanos = std::chrono::nanoseconds;
using Seconds = std::chrono::duration<double>;

template <class Rep, class Period>
constexpr Nanos scaled(std::chrono::duration<Rep, Period> time, double factor) {
  return std::chrono::duration_cast<Nanos>(time * factor);
}

}  // namespace lockstep::simulate
