#include "stages/align/grouping.h"

#include <unordered_map>

#include "core/algorithms.h"
#include "core/messages.h"
#include "core/threads.h"
#include "stages/align/group_inference.h"

namespace lockstep::align {
namespace {

using timeline::Call;
using timeline::Timeline;

std::vector<Place> places_by_named_group(const Timeline& timeline) {
  return place_calls(timeline.calls, project(timeline.calls, &Call::group));
}

// Collective. The groups of this process's ranks' lanes.
std::vector<LaneGroup> ask_root(const Team& team, const Roster& roster, std::span<const Timeline> timelines) {
  std::vector<Signature> signatures(timelines.size());
  parallel_for(timelines.size(), team.threads, [&](size_t i) {
    signatures[i] = make_signature(timelines[i], places_by_named_group(timelines[i]));
  });

  struct Home {
    TraceRank rank;
    ProcessId process;
  };
  Exchange& exchange = team.exchange;
  std::map<TraceRank, ProcessId> homes;
  const auto home_of = [&](const Timeline& timeline) { return Home{timeline.rank, exchange.self()}; };
  for (const Home& home : gather(exchange, project(timelines, home_of))) homes[home.rank] = home.process;

  return route(exchange, infer_groups(gather(exchange, std::move(signatures)), roster),
               [&](const LaneGroup& answer) { return homes.at(answer.rank); });
}

std::vector<GroupKey> assign(const Timeline& timeline, const std::map<uint64_t, GroupKey>& by_lane) {
  std::vector<GroupKey> groups = project(timeline.calls, &Call::group);
  if (by_lane.empty()) return groups;

  const std::vector<Place> places = places_by_named_group(timeline);
  std::unordered_map<uint64_t, GroupKey> by_slot;
  std::unordered_map<uint64_t, GroupKey> by_kind;  // kNoGroup if several groups have calls of the kind
  for (size_t i = 0; i < groups.size(); ++i) {
    const auto lane = by_lane.find(timeline.calls[i].lane);
    if (!needs_group(timeline.calls[i]) || !timeline.calls[i].timed || lane == by_lane.end()) continue;
    by_slot[slot_of(places[i])] = groups[i] = lane->second;
    GroupKey& only = by_kind.try_emplace(places[i].kind, groups[i]).first->second;
    if (only != groups[i]) only = kNoGroup;
  }
  // A call whose kernel was lost has no lane. It goes where its kind goes, or else its slot in other steps.
  for (size_t i = 0; i < groups.size(); ++i) {
    if (!needs_group(timeline.calls[i]) || timeline.calls[i].timed) continue;
    groups[i] = by_kind[places[i].kind] != kNoGroup ? by_kind[places[i].kind] : by_slot[slot_of(places[i])];
  }
  return groups;
}

}  // namespace

Grouping group_calls(const Team& team, const Roster& roster, std::span<const Timeline> timelines) {
  Grouping grouping;
  for (const Timeline& timeline : timelines) {
    std::vector<GroupKey> named = project(timeline.calls, &Call::group);
    sort_unique(named);
    for (const Group& group : timeline.groups) {
      const GroupKey key = group.key();
      if (std::ranges::binary_search(named, key)) keep_group(grouping.groups, {key, group, false});
    }
  }

  std::map<TraceRank, std::map<uint64_t, GroupKey>> lanes;
  for (const LaneGroup& answer : ask_root(team, roster, timelines)) {
    const GroupKey key = answer.group.key();
    lanes[answer.rank][answer.lane] = key;
    keep_group(grouping.groups, {key, answer.group, true});
  }
  for (const Timeline& timeline : timelines)
    grouping.of_calls.push_back(assign(timeline, lanes[timeline.rank]));
  return grouping;
}

void keep_group(std::map<GroupKey, GroupRow>& groups, const GroupRow& row) {
  const auto fullness = [](const GroupRow& account) {
    return std::tie(account.inferred, account.group.size, account.group.description, account.group.backend);
  };
  GroupRow& kept = groups.try_emplace(row.key, row).first->second;
  if (fullness(row) > fullness(kept)) kept = row;
}

}  // namespace lockstep::align
