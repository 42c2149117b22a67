#include "stages/diagnose/roles.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/algorithms.h"

namespace lockstep::diagnose {
namespace {

// Counts of calls within this factor of the next are one program's, with kernels lost or a call added.
constexpr double kSameProgram = 1.25;

bool passes_messages(const RankProfile& rank) { return rank.program.message_order != 0; }

// Each rank's position in its pipeline, which may hold ranks that have no trace. False if some rank's is
// unknown.
bool stage_by_partners(std::span<RankProfile> ranks, const Roster& roster) {
  const int32_t replica_size = roster.replica_size > 0 ? roster.replica_size : roster.world_size;
  DisjointSets pipelines(roster.world_size);
  for (const RankProfile& rank : ranks) {
    const Program& program = rank.program;
    if (!passes_messages(rank)) continue;
    const bool has_own_group = !program.message_group.empty() && program.message_group.size() < replica_size;
    if (!has_own_group && (program.partners.empty() || program.partners.size() > 2)) return false;
    for (const TraceRank other : has_own_group ? program.message_group.to_vector() : program.partners) {
      if (other.value < roster.world_size) pipelines.join(rank.row.rank.index(), other.index());
    }
  }

  std::vector<int32_t> positions(roster.world_size);
  std::vector<int32_t> lengths(roster.world_size);
  for (size_t rank = 0; rank < positions.size(); ++rank) positions[rank] = lengths[pipelines.find(rank)]++;
  for (RankProfile& rank : ranks) {
    if (passes_messages(rank)) rank.row.stage = positions[rank.row.rank.index()];
  }
  return true;
}

void stage_by_groups(std::span<RankProfile> ranks, const Roster& roster) {
  std::map<GroupKey, std::vector<size_t>> groups;
  for (size_t i = 0; i < ranks.size(); ++i) {
    for (const GroupKey group : ranks[i].program.groups) groups[group].push_back(i);
  }
  DisjointSets stages(ranks.size());
  for (const auto& [group, members] : groups) {
    const uint64_t order = ranks[members.front()].program.message_order;
    if (std::ranges::any_of(members, [&](size_t i) { return ranks[i].program.message_order != order; }))
      continue;
    for (const size_t member : members) stages.join(members.front(), member);
  }

  // No group may have been found within a stage, although several ranks open a pipeline alike.
  const uint64_t opening = ranks.front().program.message_order;
  const auto is_alone_in_first_stage = [&](size_t i) {
    return ranks[i].program.message_order == opening && stages.find(i) == i;
  };
  if (roster.replica_size == 0 && ranks.front().program.partners.empty() &&
      ranks.front().program.calls_per_step > 0 &&
      std::ranges::count_if(std::views::iota(size_t{0}, ranks.size()), is_alone_in_first_stage) > 1) {
    std::map<uint64_t, size_t> first_alike;
    for (size_t i = 0; i < ranks.size(); ++i)
      stages.join(i, first_alike.try_emplace(ranks[i].program.message_order, i).first->second);
  }

  std::map<int32_t, int32_t> stages_in_replica;
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (!passes_messages(ranks[i])) continue;
    const size_t first = stages.find(i);
    ranks[i].row.stage =
        first == i ? stages_in_replica[roster.replica_of(ranks[i].row.rank)]++ : ranks[first].row.stage;
  }
}

// Ranks that all pass messages alike are a ring, as in context parallelism, or are doing an all-to-all.
bool is_pipeline(std::span<const RankProfile> ranks) {
  const auto differs = [&](const RankProfile& rank) {
    const Program& program = rank.program;
    return program.message_order != ranks.front().program.message_order || program.partners.size() == 1;
  };
  const bool has_order = ranks.front().program.calls_per_step > 0 && !ranks.front().program.partners.empty();
  return std::ranges::any_of(ranks, [](const RankProfile& rank) { return rank.row.stage > 0; }) &&
         (!has_order || std::ranges::any_of(ranks, differs));
}

// Replicas can also have ranks of one world, and show only by never communicating.
void assign_replicas(std::span<RankProfile> ranks, const Roster& roster) {
  const auto shows_all_ties = [](const RankProfile& rank) {
    return rank.traceable && !passes_messages(rank);
  };
  if (roster.replica_size > 0 || roster.size() < roster.world_size ||
      !std::ranges::all_of(ranks, shows_all_ties)) {
    for (RankProfile& rank : ranks) rank.replica = roster.replica_of(rank.row.rank);
    return;
  }
  DisjointSets replicas(ranks.size());
  std::map<GroupKey, size_t> first_member;
  for (size_t i = 0; i < ranks.size(); ++i) {
    for (const GroupKey group : ranks[i].program.groups)
      replicas.join(i, first_member.try_emplace(group, i).first->second);
  }
  for (size_t i = 0; i < ranks.size(); ++i) ranks[i].replica = replicas.find(i);
}

}  // namespace

void assign_roles(std::span<RankProfile> ranks, const Roster& roster) {
  if (ranks.empty()) return;
  assign_replicas(ranks, roster);
  if (!stage_by_partners(ranks, roster)) stage_by_groups(ranks, roster);
  if (!is_pipeline(ranks)) {
    for (RankProfile& rank : ranks) rank.row.stage = -1;
  }

  std::vector<RankProfile*> sorted;
  for (RankProfile& rank : ranks) sorted.push_back(&rank);
  const auto kind_of = [](const RankProfile* rank) {
    return std::tuple(rank->row.stage, rank->program.ops, rank->on_device);
  };
  std::ranges::stable_sort(sorted, {}, [&](const RankProfile* rank) {
    return std::pair(kind_of(rank), rank->program.calls_per_step);
  });
  for (size_t i = 1; i < sorted.size(); ++i) {
    const bool same =
        kind_of(sorted[i]) == kind_of(sorted[i - 1]) &&
        sorted[i]->program.calls_per_step <= kSameProgram * sorted[i - 1]->program.calls_per_step;
    sorted[i]->role = sorted[i - 1]->role + (same ? 0 : 1);
  }
}

}  // namespace lockstep::diagnose
