#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "core/workload.h"
#include "whatif/network/demand.h"

// A transfer takes a latency for each hop, and then its bytes over the bandwidth of whichever level is
// slower.
namespace lockstep::whatif {

// Where a link's figures come from, the best first.
enum class Source : uint8_t { kTransfers, kNcclTests, kCard, kAssumed };
constexpr auto spellings(Source) { return spelled("transfers", "nccl_tests", "card", "assumed"); }

struct Link {
  double latency = 0;    // s for one hop
  double bandwidth = 0;  // bytes a second through one rank's port
  Source source = Source::kAssumed;
  bool is_latency_fitted = false;  // otherwise the sizes were too alike to tell it from the bandwidth
  // Of a scale-out link: what its transfers show that the scale-up links carry at least.
  double least_scale_up_bandwidth = 0;
};

struct Observation {
  Message message;
  double seconds = 0;
};

struct NetworkChange {
  PerLevel<double> bandwidth{1, 1};  // these two are factors
  PerLevel<double> latency{1, 1};
  std::optional<Algorithm> algorithm;

  bool operator==(const NetworkChange&) const = default;
};

class Network {
 public:
  using Key = std::tuple<Level, Op, Algorithm>;

  // With the card's bandwidths, and otherwise those of a usual GPU cluster.
  explicit Network(const Workload& card = {});

  // Replaces each level that has observations.
  void fit(std::span<const Observation> observations, Source source);

  // In seconds. Without an algorithm, by the fastest that was fitted, as NCCL chooses.
  [[nodiscard]] double time(const Message& message, const NetworkChange& change = {}) const;
  // The size of a message that takes so long.
  [[nodiscard]] double bytes_in(Message message, double seconds) const;

  [[nodiscard]] const std::map<Key, Link>& fitted() const { return fitted_; }
  // What operations use that have no fit of their own.
  [[nodiscard]] const Link& usual(Level level) const { return usual_[level]; }

 private:
  [[nodiscard]] const Link& link(Level level, Op op, Algorithm algorithm) const;
  [[nodiscard]] double time(const Message& message, Algorithm algorithm, const NetworkChange& change) const;
  void fit_level(Level level, std::span<const Observation> cells, Source source);

  PerLevel<Link> usual_;
  std::map<Key, Link> fitted_;
};

}  // namespace lockstep::whatif
