#pragma once

#include <array>
#include <string>
#include <vector>

#include "simulate/job.h"

namespace lockstep::simulate {

// The ways to cut a job into process groups.
enum class Axis {
  kWorld,
  kData,
  kModel,  // a whole replica; it reduces only the gradient's norm
  kTensor,
  kPipeline,
  kExpert,
  kExpertData,  // the ranks that hold the same experts
};
inline constexpr int kAxes = 7;

struct Place {
  int shard = 0;
  int stage = 0;
  int replica = 0;
};

struct Group {
  std::string name;
  std::vector<Rank> members;
};

// Ranks that transfer together: a group, or two neighbours in a pipeline.
struct Link {
  std::vector<Rank> members;
  bool leaves_host = false;
  // The fewest members on any of its hosts. Each brings a network adapter that a ring can use.
  int adapters = 1;
};

// Where each rank sits and whom it talks to. Ranks fill hosts in order, and the tensor index runs fastest.
class Layout {
 public:
  explicit Layout(const Job& job);

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const std::vector<Rank>& ranks() const { return ranks_; }
  [[nodiscard]] std::vector<Rank> ranks_of(const Target& target) const;
  [[nodiscard]] Place place(Rank rank) const;
  [[nodiscard]] Rank rank_at(Place place) const;
  [[nodiscard]] Host host(Rank rank) const { return {rank.value / job_.ranks_per_host}; }
  [[nodiscard]] int device(Rank rank) const { return rank.value % job_.ranks_per_host; }
  [[nodiscard]] int hosts() const { return host(ranks_.back()).value + 1; }
  // The number that the rank gives itself.
  [[nodiscard]] int own_number(Rank rank) const { return job_.serving ? place(rank).shard : rank.value; }

  // Those for which the job makes process groups.
  [[nodiscard]] const std::vector<Axis>& axes() const { return axes_; }
  [[nodiscard]] const Group& group(Rank rank, Axis axis) const { return groups_[group_id(rank, axis).value]; }

  [[nodiscard]] const std::vector<Link>& links() const { return links_; }
  [[nodiscard]] LinkId link_of(Rank rank, Axis axis) const { return {group_id(rank, axis).value}; }
  [[nodiscard]] LinkId link_between(Rank rank, Rank neighbour) const;
  // On one host, the interconnect between devices is all the network there is.
  [[nodiscard]] bool uses_network(LinkId link) const {
    return links_[link.value].leaves_host || hosts() == 1;
  }
  // The links on which the rank moves tensors, and not only scalars, over the network.
  [[nodiscard]] std::vector<LinkId> network_links(Rank rank) const;

 private:
  [[nodiscard]] GroupId group_id(Rank rank, Axis axis) const {
    return group_ids_[rank.value][static_cast<size_t>(axis)];
  }
  [[nodiscard]] Rank first_member(Rank rank, Axis axis) const;
  void add_groups(Axis axis);
  void add_link(std::vector<Rank> members);

  const Job& job_;
  std::vector<Rank> ranks_;
  std::vector<Axis> axes_;
  std::vector<Group> groups_;
  std::vector<std::array<GroupId, kAxes>> group_ids_;
  std::vector<Link> links_;  // one for each group, then one from each rank to its next stage
};

}  // namespace lockstep::simulate
