#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace lockstep::simulate {

enum class Topic {
  kDeviceSpeed,
  kHostSpeed,
  kHostJitter,
  kKernelJitter,
  kTransfer,
  kHostLag,
  kRankLag,
  kRouting,
  kRequests,
  kIncident,
  kClockOffset,
  kClockDrift,
  kLateStart,
  kLostKernel,
  kIdentity,
};

// Random numbers as a hash of the seed and of what they are for. No draw depends on the draws before it, so
// a job with a fault has the same noise as the job without, and threads need no order. Only arithmetic that
// IEEE 754 fixes is used, since the standard library's distributions differ between its makers.
class Dice {
 public:
  explicit Dice(uint64_t seed) : bits_(mix(seed)) {}

  template <class... Keys>
  [[nodiscard]] Dice of(Keys... keys) const {
    Dice next = *this;
    ((next.bits_ = mix(next.bits_ ^ static_cast<uint64_t>(keys))), ...);
    return next;
  }

  // In (0, 1].
  [[nodiscard]] double uniform() const { return static_cast<double>((bits_ >> 11) + 1) * 0x1p-53; }
  // In (-1, 1].
  [[nodiscard]] double centred() const { return 2 * uniform() - 1; }
  [[nodiscard]] int below(int limit) const { return static_cast<int>(bits_ % static_cast<uint64_t>(limit)); }

  // A sum of four uniform draws: mean 0, deviation 1, and never beyond 3.5.
  [[nodiscard]] double bell() const {
    uint64_t sum = 0;
    for (int shift = 0; shift < 64; shift += 16) sum += (bits_ >> shift) & 0xFFFF;
    return (static_cast<double>(sum) / 0xFFFF - 2) * std::numbers::sqrt3;
  }

  // Pareto, from 0 to 100 with mean 1. One draw in 100 is above 9.
  [[nodiscard]] double long_tail() const { return std::min(1 / std::sqrt(uniform()) - 1, 100.0); }

 private:
  // SplitMix64.
  static uint64_t mix(uint64_t bits) {
    bits += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }

  uint64_t bits_;
};

}  // namespace lockstep::simulate
