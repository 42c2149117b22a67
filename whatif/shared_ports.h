#pragma once

#include <array>
#include <optional>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "core/units.h"

namespace lockstep::whatif {

// Transfers under way. Each moves at its share of the most crowded port that it uses.
class SharedPorts {
 public:
  SharedPorts(size_t ports, size_t transfers) : users_(ports), flows_(transfers) {}

  // `work` is its time on ports that it has to itself.
  void begin(uint32_t transfer, std::span<const uint32_t> ports, Nanos work, Nanos now);
  // The next to end, and when.
  [[nodiscard]] std::optional<std::pair<Nanos, uint32_t>> next();
  // Of next(), with the ports that it began with.
  void end(uint32_t transfer, std::span<const uint32_t> ports);

 private:
  static constexpr size_t kMostUsers = 16;

  struct Flow {
    Nanos end = Nanos::max();  // at its present share; the maximum unless it is under way
    int64_t users = 1;         // of its most crowded port
    // How many of its ports have so many users. A world's collective has thousands, too many to look at each
    // time.
    std::array<uint32_t, kMostUsers + 1> ports_with{};
  };

  void count_users(uint32_t port, size_t before, size_t after, Nanos now);
  void adjust(uint32_t transfer, Nanos now);

  std::vector<std::vector<uint32_t>> users_;
  std::vector<Flow> flows_;
  // A flow whose end has moved leaves its old entry behind.
  std::priority_queue<std::pair<Nanos, uint32_t>, std::vector<std::pair<Nanos, uint32_t>>, std::greater<>>
      ends_;
};

}  // namespace lockstep::whatif
