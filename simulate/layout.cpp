#include "simulate/layout.h"

#include <algorithm>
#include <map>

namespace lockstep::simulate {

Layout::Layout(const Job& job) : job_(job), group_ids_(job.ranks()) {
  using enum Axis;
  for (int rank = 0; rank < job.ranks(); ++rank) ranks_.push_back({rank});
  axes_ = job.serving ? std::vector{kWorld, kTensor} : std::vector{kWorld, kData, kModel, kTensor, kPipeline};
  if (job.expert > 1) axes_.insert(axes_.end(), {kExpert, kExpertData});
  for (const Axis axis : axes_) add_groups(axis);

  for (const Group& group : groups_) add_link(group.members);
  for (const Rank rank : ranks_) {
    Place next = place(rank);
    add_link(++next.stage < job.pipeline ? std::vector{rank, rank_at(next)} : std::vector{rank});
  }
}

std::vector<Rank> Layout::ranks_of(const Target& target) const {
  const auto number_of = [&](Rank rank) {
    switch (target.unit) {
      case Target::Unit::kHost: return host(rank).value;
      case Target::Unit::kStage: return place(rank).stage;
      case Target::Unit::kReplica: return place(rank).replica;
      case Target::Unit::kRank: break;
    }
    return rank.value;
  };
  std::vector<Rank> chosen;
  for (const Rank rank : ranks_)
    if (std::ranges::binary_search(target.numbers, number_of(rank))) chosen.push_back(rank);
  return chosen;
}

Place Layout::place(Rank rank) const {
  const int shard = rank.value % job_.tensor;
  const int rest = rank.value / job_.tensor;
  if (job_.pipeline_before_data) return {shard, rest % job_.pipeline, rest / job_.pipeline};
  return {shard, rest / job_.data, rest % job_.data};
}

Rank Layout::rank_at(Place place) const {
  const int rest = job_.pipeline_before_data ? place.replica * job_.pipeline + place.stage
                                             : place.stage * job_.data + place.replica;
  return {rest * job_.tensor + place.shard};
}

LinkId Layout::link_between(Rank rank, Rank neighbour) const {
  return {static_cast<int>(groups_.size()) + std::min(rank, neighbour).value};
}

std::vector<LinkId> Layout::network_links(Rank rank) const {
  std::vector<LinkId> links;
  for (const Axis axis : axes_)
    if (axis != Axis::kWorld && axis != Axis::kModel && axis != Axis::kPipeline)
      links.push_back(link_of(rank, axis));
  const auto [shard, stage, replica] = place(rank);
  for (const int other : {stage - 1, stage + 1})
    if (other >= 0 && other < job_.pipeline)
      links.push_back(link_between(rank, rank_at({shard, other, replica})));
  std::erase_if(links,
                [&](LinkId link) { return links_[link.value].members.size() < 2 || !uses_network(link); });
  return links;
}

Rank Layout::first_member(Rank rank, Axis axis) const {
  const auto [shard, stage, replica] = place(rank);
  switch (axis) {
    case Axis::kData: return rank_at({shard, stage, 0});
    case Axis::kModel: return rank_at({0, 0, replica});
    case Axis::kTensor: return rank_at({0, stage, replica});
    case Axis::kPipeline: return rank_at({shard, 0, replica});
    case Axis::kExpert: return rank_at({shard, stage, replica - replica % job_.expert});
    case Axis::kExpertData: return rank_at({shard, stage, replica % job_.expert});
    case Axis::kWorld: break;
  }
  return rank_at({0, 0, job_.serving ? replica : 0});
}

void Layout::add_groups(Axis axis) {
  for (const Rank rank : ranks_) {
    const Rank first = first_member(rank, axis);
    GroupId id = group_id(first, axis);
    if (rank == first) {
      id = {static_cast<int>(groups_.size())};
      // PyTorch names groups by counting them, and each serving replica counts for itself.
      groups_.push_back({std::to_string(job_.serving ? static_cast<int>(axis) : id.value)});
    }
    groups_[id.value].members.push_back(rank);
    group_ids_[rank.value][static_cast<size_t>(axis)] = id;
  }
}

void Layout::add_link(std::vector<Rank> members) {
  std::map<Host, int> members_on;
  for (const Rank member : members) ++members_on[host(member)];
  int fewest = job_.ranks_per_host;
  for (const auto& [_, count] : members_on) fewest = std::min(fewest, count);
  links_.push_back({std::move(members), members_on.size() > 1, fewest});
}

}  // namespace lockstep::simulate
