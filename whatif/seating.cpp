#include "whatif/seating.h"

#include <fmt/core.h>

#include "core/algorithms.h"
#include "core/hosts.h"

namespace lockstep::whatif {

namespace {

constexpr int32_t kUsualNodeSize = 8;

// By block of that many ranks: the node of those that are known. Nothing if a block has two.
std::optional<std::map<int32_t, int32_t>> nodes_of_blocks(const std::map<TraceRank, int32_t>& known,
                                                          int32_t size) {
  std::map<int32_t, int32_t> blocks;
  for (const auto& [rank, node] : known) {
    if (blocks.try_emplace(rank.value / size, node).first->second != node) return std::nullopt;
  }
  return blocks;
}

}  // namespace

Seating::Seating(const Roster& roster, const Workload& card) {
  std::map<std::string, int32_t> numbers;
  std::map<TraceRank, int32_t> known;
  std::vector<int32_t> sizes;
  for (const auto& [rank, host] : roster.hosts) {
    if (host.empty()) continue;
    known[rank] = numbers.try_emplace(node_name(host), numbers.size()).first->second;
    sizes.resize(numbers.size());
    node_size_ = std::max(node_size_, ++sizes[known[rank]]);
  }
  std::optional<std::map<int32_t, int32_t>> blocks;
  if (std::ssize(known) < roster.world_size) {
    // The largest size that the known hosts allow, since a few sampled ranks understate it.
    const auto stated =
        static_cast<int32_t>(std::min<double>(card.devices_per_node.value_or(kUsualNodeSize), kMaxRanks));
    int32_t size = std::max(node_size_, stated);
    while (size / 2 >= node_size_ && !nodes_of_blocks(known, size)) size /= 2;
    if (nodes_of_blocks(known, size)) node_size_ = size;
    blocks = nodes_of_blocks(known, node_size_);
    assumption_ =
        fmt::format("not every rank's host is known, so those ranks fill nodes of {} in order", node_size_);
  }
  if (known.empty()) return;
  for (TraceRank rank(0); rank.value < roster.world_size; ++rank.value) {
    const int32_t block = rank.value / node_size_;
    const int32_t guess = blocks && blocks->contains(block) ? blocks->at(block) : -1 - block;
    nodes_.push_back(known.contains(rank) ? known.at(rank) : guess);
  }
}

Shape Seating::shape_of(const RankSet& members) const {
  std::vector<int32_t> nodes = project(members.to_vector(), [this](TraceRank rank) {
    return rank.index() < nodes_.size() ? nodes_[rank.index()] : rank.value / node_size_;
  });
  sort_unique(nodes);
  return {members.size(), static_cast<int32_t>(nodes.size())};
}

}  // namespace lockstep::whatif
