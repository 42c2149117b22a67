#include "whatif/seating.h"

#include <fmt/core.h>

#include "core/algorithms.h"
#include "core/hosts.h"

namespace lockstep::whatif {

Seating::Seating(const Roster& roster, const Workload& card) {
  constexpr int32_t kUsualNodeSize = 8;
  std::map<std::string, int32_t> numbers;
  std::vector<int32_t> sizes;
  for (const auto& [rank, host] : roster.hosts) {
    if (host.empty()) continue;
    const int32_t node = numbers.try_emplace(node_name(host), numbers.size()).first->second;
    sizes.resize(numbers.size());
    node_size_ = std::max(node_size_, ++sizes[node]);
    nodes_.push_back(node);
  }
  if (std::ssize(nodes_) == roster.world_size) return;

  // A few sampled ranks say nothing of how many share a host.
  const bool shows_size = 2 * std::ssize(nodes_) > roster.world_size && nodes_.size() > 1;
  const bool is_stated = !shows_size && card.devices_per_node && *card.devices_per_node <= kMaxRanks;
  if (!shows_size) node_size_ = is_stated ? static_cast<int32_t>(*card.devices_per_node) : kUsualNodeSize;
  nodes_.clear();
  assumption_ = fmt::format("not every rank's host is known, so ranks fill nodes of {} in order{}",
                            node_size_, is_stated ? ", as the card says" : "");
}

Shape Seating::shape_of(const RankSet& members) const {
  std::vector<int32_t> nodes = project(members.to_vector(), [this](TraceRank rank) {
    return rank.index() < nodes_.size() ? nodes_[rank.index()] : rank.value / node_size_;
  });
  sort_unique(nodes);
  return {members.size(), static_cast<int32_t>(nodes.size())};
}

}  // namespace lockstep::whatif
