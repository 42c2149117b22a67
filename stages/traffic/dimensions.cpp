#include "stages/traffic/dimensions.h"

#include <map>
#include <set>

#include "core/algorithms.h"
#include "core/dimension_words.h"

namespace lockstep::traffic {
namespace {

// A stage has one before it and one after.
constexpr size_t kMostPipelinePeers = 2;

// How a rank uses one group.
struct Use {
  const Group* group = nullptr;
  int32_t size = 0;
  int64_t calls = 0;
  int64_t all_to_alls = 0;
  int64_t all_reduces = 0;

  [[nodiscard]] bool mostly(int64_t part) const { return 2 * part > calls; }
  // Between its first two members; 0 if they are not known.
  [[nodiscard]] int32_t stride() const {
    return group == nullptr || group->members.size() < 2 ? 0
                                                         : group->members[1].value - group->members[0].value;
  }
  [[nodiscard]] bool crosses(const Use& other) const {
    return stride() > 0 && other.stride() > 0 &&
           (size < other.size ? group->members.count_shared(other.group->members)
                              : other.group->members.count_shared(group->members)) == 1;
  }
};
using Uses = std::map<std::pair<GroupKey, int32_t>, Use>;

Dimension described(const Group* group) {
  return group == nullptr ? Dimension::kUnknown : described_dimension(group->description);
}

Dimension by_card(const Use& use, const Workload& card) {
  const auto is = [&](Workload::Number degree) { return use.size > 1 && degree == use.size; };
  if (use.mostly(use.all_to_alls) && is(card.ep)) return Dimension::kExpert;
  const double data = card.dp_replicate.value_or(1) * card.dp_shard.value_or(1);
  // Gradients are also reduced across the context's shards.
  const bool is_data =
      is(card.dp_replicate) || is(card.dp_shard) || is(data) || (data > 1 && is(data * card.cp.value_or(1)));
  // Every framework keeps the tensor's shards on neighbouring ranks.
  if (is(card.tp) && (use.stride() == 1 || (use.stride() == 0 && !is_data))) return Dimension::kTensor;
  if (is(card.tp) && use.stride() == 0) return Dimension::kUnknown;
  if (is_data != is(card.cp)) return is_data ? Dimension::kData : Dimension::kContext;
  return !is_data && is(card.pp) ? Dimension::kPipeline : Dimension::kUnknown;
}

// Of two groups that cross, the outer one is of replicas if the inner one reduces like a tensor's shards.
Dimension by_shape(const Use& use, const Uses& all, const Workload& card, int32_t world_size) {
  const bool is_world = use.size == world_size;
  if (use.mostly(use.all_to_alls) && card.moe.value_or(!is_world)) return Dimension::kExpert;
  if (is_world) return Dimension::kWorld;
  const auto shards_tensors = [](const Use& inner) {
    return inner.stride() == 1 && inner.mostly(inner.all_reduces);
  };
  for (const auto& [key, other] : all) {
    if (other.mostly(other.all_to_alls) || !use.crosses(other)) continue;
    if (shards_tensors(use)) return Dimension::kTensor;
    if (shards_tensors(other)) return Dimension::kData;
  }
  return Dimension::kUnknown;
}

// Sends and receives also make up ring attention, and all-to-alls in old traces and in logs.
Dimension of_messages(const RankCalls& rank, const Workload& card) {
  std::set<TraceRank> peers;
  for (const Call& call : rank.calls) {
    if (is_point_to_point(call.op) && call.peer != kNoRank) peers.insert(call.peer);
  }
  if (card.pp > 1.0 && peers.size() <= kMostPipelinePeers) return Dimension::kPipeline;
  if (card.ep > 1.0 && peers.size() > kMostPipelinePeers && !(card.pp > 1.0)) return Dimension::kExpert;
  if (peers.empty() || peers.size() > kMostPipelinePeers) return Dimension::kUnknown;
  if (card.cp > 1.0) return Dimension::kContext;
  return card.pp ? Dimension::kUnknown : Dimension::kPipeline;
}

}  // namespace

std::vector<Dimension> dimensions_of(const RankCalls& rank, const Workload& card, int32_t world_size) {
  Uses uses;
  for (const Call& call : rank.calls) {
    if (is_point_to_point(call.op)) continue;
    Use& use = uses.try_emplace({call.key, call.group_size}, Use{call.group, call.group_size}).first->second;
    ++use.calls;
    use.all_to_alls += call.op == Op::kAllToAll ? 1 : 0;
    use.all_reduces += call.op == Op::kAllReduce ? 1 : 0;
  }
  std::map<Uses::key_type, Dimension> of_groups;
  for (const auto& [key, use] : uses) {
    Dimension& dimension = of_groups[key] = described(use.group);
    if (dimension == Dimension::kUnknown) dimension = by_card(use, card);
    if (dimension == Dimension::kUnknown && use.size > 1) dimension = by_shape(use, uses, card, world_size);
  }

  const Dimension usual = of_messages(rank, card);
  std::map<const Group*, Dimension> of_carriers;
  return project(rank.calls, [&](const Call& call) {
    if (!is_point_to_point(call.op)) {
      const Dimension dimension = of_groups.at({call.key, call.group_size});
      const bool routes = call.op == Op::kAllToAll && call.group_size == 0 && card.moe == true;
      return routes ? Dimension::kExpert : dimension;
    }
    const auto [entry, is_new] = of_carriers.try_emplace(call.carrier);
    if (is_new) entry->second = described(call.carrier);
    return entry->second == Dimension::kUnknown ? usual : entry->second;
  });
}

}  // namespace lockstep::traffic
