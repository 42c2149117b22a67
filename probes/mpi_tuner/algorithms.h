#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

// What the `tuned` component of Open MPI 4.1 offers, by its own names and numbers. Both the library that
// tunes and the writer of rules files read it here.
namespace lockstep::probes::mpi_tuner {

constexpr std::string_view kLibraryName = "mpi";
constexpr const char* kAlgorithmKnob = "algorithm";
constexpr const char* kSegmentKnob = "segment_bytes";
constexpr const char* kFanOutKnob = "fan_out";

constexpr bool any_group(int /*ranks*/) { return true; }
constexpr bool a_pair(int ranks) { return ranks == 2; }
constexpr bool over_two(int ranks) { return ranks > 2; }
constexpr bool over_four(int ranks) { return ranks > 4; }
constexpr bool even(int ranks) { return ranks > 2 && ranks % 2 == 0; }
constexpr bool power_of_two(int ranks) {
  return ranks > 2 && std::has_single_bit(static_cast<unsigned>(ranks));
}

enum Trait : uint8_t {
  kSegments = 1,
  kFansOut = 2,
  kReorders = 4,  // wrong for an operation that does not commute
  kSplits = 8,    // cuts a broadcast by elements, which members with different datatypes count differently
};

struct Algorithm {
  std::string_view name;
  int number;
  // In other groups it fails, or only does what another does.
  bool (*suits)(int ranks) = any_group;
  uint8_t traits = 0;

  [[nodiscard]] constexpr bool has(Trait trait) const { return (traits & trait) != 0; }
};

struct Collective {
  std::string_view operation;  // our name
  std::string_view name;       // in Open MPI's variables
  int number;                  // in a rules file
  std::span<const Algorithm> algorithms;

  [[nodiscard]] constexpr const Algorithm* find(std::string_view algorithm) const {
    const auto found = std::ranges::find(algorithms, algorithm, &Algorithm::name);
    return found == algorithms.end() ? nullptr : &*found;
  }
};

inline constexpr auto kAllGatherAlgorithms = std::to_array<Algorithm>({
    {"linear", 1},
    {"bruck", 2},
    {"recursive_doubling", 3, power_of_two},
    {"ring", 4},
    {"neighbor", 5, even},
    {"two_proc", 6, a_pair},
});

inline constexpr auto kAllReduceAlgorithms = std::to_array<Algorithm>({
    {"basic_linear", 1},
    {"nonoverlapping", 2},
    {"recursive_doubling", 3},
    {"ring", 4, any_group, kReorders},
    {"segmented_ring", 5, any_group, kReorders | kSegments},
    {"rabenseifner", 6},
});

// Without modified_bruck, which lays out what it receives by the datatype that it sends.
inline constexpr auto kAllToAllAlgorithms = std::to_array<Algorithm>({
    {"linear", 1},
    {"pairwise", 2},
    {"linear_sync", 4},
    {"two_proc", 5, a_pair},
});

inline constexpr auto kBroadcastAlgorithms = std::to_array<Algorithm>({
    {"basic_linear", 1},
    {"chain", 2, over_two, kSegments | kFansOut},
    {"pipeline", 3, any_group, kSegments},
    {"split_binary_tree", 4, over_two, kSegments | kSplits},
    {"binary_tree", 5, over_two, kSegments},
    {"binomial", 6, over_two, kSegments},
    {"knomial", 7, over_four, kSegments},
    {"scatter_allgather", 8, power_of_two, kSplits},
    {"scatter_allgather_ring", 9, over_two, kSplits},
});

inline constexpr auto kReduceScatterAlgorithms = std::to_array<Algorithm>({
    {"non-overlapping", 1},
    {"recursive_halving", 2, any_group, kReorders},
    {"ring", 3, any_group, kReorders},
    {"butterfly", 4},
});

inline constexpr auto kReduceScatterBlockAlgorithms = std::to_array<Algorithm>({
    {"basic_linear", 1},
    {"recursive_doubling", 2},
    {"recursive_halving", 3},
    {"butterfly", 4},
});

inline constexpr Collective kAllGather{"all_gather", "allgather", 0, kAllGatherAlgorithms};
inline constexpr Collective kAllReduce{"all_reduce", "allreduce", 2, kAllReduceAlgorithms};
inline constexpr Collective kAllToAll{"all_to_all", "alltoall", 3, kAllToAllAlgorithms};
inline constexpr Collective kBroadcast{"broadcast", "bcast", 7, kBroadcastAlgorithms};
inline constexpr Collective kReduceScatter{"reduce_scatter", "reduce_scatter", 12, kReduceScatterAlgorithms};
inline constexpr Collective kReduceScatterBlock{"reduce_scatter_block", "reduce_scatter_block", 13,
                                                kReduceScatterBlockAlgorithms};
inline constexpr std::array kCollectives{&kAllGather, &kAllReduce,     &kAllToAll,
                                         &kBroadcast, &kReduceScatter, &kReduceScatterBlock};

constexpr const Collective* find_collective(std::string_view operation) {
  const auto* const found = std::ranges::find(kCollectives, operation, &Collective::operation);
  return found == kCollectives.end() ? nullptr : *found;
}

// One way to run a collective. All 0 is Open MPI's own choice.
struct Method {
  int algorithm = 0;
  int fan_out = 0;
  int segment_bytes = 0;  // 0 for one piece

  bool operator==(const Method&) const = default;
};

}  // namespace lockstep::probes::mpi_tuner
