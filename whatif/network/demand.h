#pragma once

#include <array>

#include "core/communication.h"

// What an operation asks of the links, by its algorithm.
namespace lockstep::whatif {

enum class Level : uint8_t { kScaleUp, kScaleOut };  // within a node, and between nodes
constexpr auto spellings(Level) { return spelled("scale_up", "scale_out"); }
inline constexpr std::array kLevels{Level::kScaleUp, Level::kScaleOut};

template <class T>
struct PerLevel {
  T up{}, out{};

  T& operator[](Level level) { return level == Level::kScaleUp ? up : out; }
  const T& operator[](Level level) const { return level == Level::kScaleUp ? up : out; }
  bool operator==(const PerLevel&) const = default;
};

enum class Algorithm : uint8_t { kRing, kTree, kHalvingDoubling };
constexpr auto spellings(Algorithm) { return spelled("ring", "tree", "halving-doubling"); }

// How a group lies.
struct Shape {
  int32_t ranks = 1;
  int32_t nodes = 1;

  [[nodiscard]] Level level() const { return nodes > 1 ? Level::kScaleOut : Level::kScaleUp; }
  auto operator<=>(const Shape&) const = default;
};

struct Message {
  Op op = Op::kOther;  // kSendRecv for either end of one
  Shape shape;
  double bytes = 0;  // as nccl-tests counts them: an all-gather's are those of its output
};

struct Demand {
  PerLevel<double> hops;   // one after another
  PerLevel<double> bytes;  // through the busiest rank's port; the two levels work at once
};

// The others go straight from rank to rank.
bool has_algorithms(Op op);

// Each rank has its own adapter, and a collective uses those of all its members on a node.
Demand demand_of(const Message& message, Algorithm algorithm);

}  // namespace lockstep::whatif
