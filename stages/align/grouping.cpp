#include "stages/align/grouping.h"

#include <optional>
#include <set>
#include <unordered_map>

#include "core/algorithms.h"
#include "core/messages.h"
#include "core/threads.h"
#include "stages/align/group_inference.h"

namespace lockstep::align {
namespace {

using timeline::Call;
using timeline::Timeline;

// Fewer calls of one kind say too little about their group.
constexpr size_t kCallsForALane = 3;

std::vector<Place> places_by_named_group(const Timeline& timeline) {
  return place_calls(timeline.calls, project(timeline.calls, &Call::group));
}

// Collective. Gives the calls the groups that the root infers for their `lanes`, which are by timeline and
// call. A timeline without lanes takes no part.
void infer(const Team& team, const Roster& roster, std::span<const Timeline> timelines,
           std::span<const std::vector<uint64_t>> lanes, Grouping& grouping) {
  std::vector<Signature> signatures(timelines.size());
  parallel_for(timelines.size(), team.threads, [&](size_t t) {
    if (!lanes[t].empty())
      signatures[t] = make_signature(timelines[t], places_by_named_group(timelines[t]), lanes[t]);
  });
  std::erase_if(signatures, [](const Signature& signature) { return signature.lanes.empty(); });

  struct Home {
    TraceRank rank;
    ProcessId process;
  };
  Exchange& exchange = team.exchange;
  std::map<TraceRank, ProcessId> homes;
  const auto home_of = [&](const Signature& signature) { return Home{signature.rank, exchange.self()}; };
  for (const Home& home : gather(exchange, project(signatures, home_of))) homes[home.rank] = home.process;

  std::map<std::pair<TraceRank, uint64_t>, GroupKey> answers;
  for (const LaneGroup& answer :
       route(exchange, infer_groups(gather(exchange, std::move(signatures)), roster),
             [&](const LaneGroup& sent) { return homes.at(sent.rank); })) {
    const GroupKey key = answers[{answer.rank, answer.lane}] = answer.group.key();
    keep_group(grouping.groups, {key, answer.group, true});
  }
  for (size_t t = 0; t < timelines.size(); ++t) {
    for (size_t i = 0; i < lanes[t].size(); ++i) {
      if (!needs_group(timelines[t].calls[i]) || !timelines[t].calls[i].timed) continue;
      const auto answer = answers.find({timelines[t].rank, lanes[t][i]});
      if (answer != answers.end()) grouping.of_calls[t][i] = answer->second;
    }
  }
}

// None if every call names its group, as in today's NCCL traces.
std::vector<uint64_t> own_lanes(const Timeline& timeline) {
  if (std::ranges::none_of(timeline.calls, needs_group)) return {};
  return project(timeline.calls, &Call::lane);
}

// Calls that run on the compute stream share it whatever their group. So if a rank has a single stream of
// unnamed calls, this makes a lane of each kind of call; where sizes are unknown, of each slot of the step.
std::vector<uint64_t> split_single_stream(const Timeline& timeline) {
  std::optional<uint64_t> stream;
  for (const Call& call : timeline.calls) {
    if (!needs_group(call) || !call.timed) continue;
    if (call.backend != Backend::kDevice || stream.value_or(call.lane) != call.lane) return {};
    stream = call.lane;
  }
  if (!stream) return {};

  const std::vector<Place> places = places_by_named_group(timeline);
  std::vector<uint64_t> lanes;
  std::unordered_map<uint64_t, size_t> calls_in_lane;
  for (size_t i = 0; i < places.size(); ++i) {
    ++calls_in_lane[lanes.emplace_back(timeline.calls[i].size == kUnknownSize ? slot_of(places[i])
                                                                              : places[i].kind)];
  }
  for (uint64_t& lane : lanes) {
    if (calls_in_lane[lane] < kCallsForALane) lane = *stream;
  }
  return lanes;
}

// Smaller lanes have less evidence each. They overrule a group that holds the whole job together only by
// showing two dimensions: groups that have nothing but this rank in common.
bool split_is_better(const Grouping& whole, const Grouping& split, size_t t, int32_t world_size) {
  const auto groups_of = [t](const Grouping& grouping) {
    std::vector<GroupKey> keys = grouping.of_calls[t];
    sort_unique(keys);
    std::erase(keys, kNoGroup);
    return project(keys, [&](GroupKey key) { return &grouping.groups.at(key).group; });
  };
  if (std::ranges::count(groups_of(whole), world_size, &Group::size) == 0) return true;
  const std::vector<const Group*> groups = groups_of(split);
  return std::ranges::any_of(groups, [&](const Group* a) {
    return std::ranges::any_of(groups, [a](const Group* b) {
      return a->size <= b->size && a->members.count_shared(b->members) == 1;
    });
  });
}

void drop_unused_groups(Grouping& grouping) {
  std::set<GroupKey> used;
  for (const std::vector<GroupKey>& keys : grouping.of_calls) used.insert(keys.begin(), keys.end());
  std::erase_if(grouping.groups, [&](const auto& entry) { return !used.contains(entry.first); });
}

// A call whose kernel was lost has no lane. It goes where its kind goes, or else its slot in other steps.
void group_lost_calls(const Timeline& timeline, std::span<GroupKey> groups) {
  const auto is_lost = [](const Call& call) { return needs_group(call) && !call.timed; };
  if (std::ranges::none_of(timeline.calls, is_lost)) return;

  const std::vector<Place> places = places_by_named_group(timeline);
  std::unordered_map<uint64_t, GroupKey> by_slot;
  std::unordered_map<uint64_t, GroupKey> by_kind;  // kNoGroup if several groups have calls of the kind
  for (size_t i = 0; i < groups.size(); ++i) {
    if (!needs_group(timeline.calls[i]) || groups[i] == kNoGroup) continue;
    by_slot[slot_of(places[i])] = groups[i];
    GroupKey& only = by_kind.try_emplace(places[i].kind, groups[i]).first->second;
    if (only != groups[i]) only = kNoGroup;
  }
  for (size_t i = 0; i < groups.size(); ++i) {
    if (!is_lost(timeline.calls[i])) continue;
    groups[i] = by_kind[places[i].kind] != kNoGroup ? by_kind[places[i].kind] : by_slot[slot_of(places[i])];
  }
}

// A message is a collective of two, whatever group carries it.
void group_messages(const Timeline& timeline, std::span<GroupKey> of_calls,
                    std::map<GroupKey, GroupRow>& groups) {
  std::map<TraceRank, GroupKey> by_peer{{kNoRank, kNoGroup}};
  for (size_t i = 0; i < of_calls.size(); ++i) {
    const Call& call = timeline.calls[i];
    if (!is_point_to_point(call.op)) continue;
    const auto [entry, is_new] = by_peer.try_emplace(call.peer);
    if (is_new) {
      const Group pair{
          .name = std::string(kPairName), .members = RankSet({timeline.rank, call.peer}), .size = 2};
      entry->second = pair.key();
      keep_group(groups, {pair.key(), pair, true});
    }
    of_calls[i] = entry->second;
  }
}

}  // namespace

Grouping group_calls(const Team& team, const Roster& roster, std::span<const Timeline> timelines) {
  Grouping grouping;
  for (const Timeline& timeline : timelines) {
    std::vector<GroupKey> named = grouping.of_calls.emplace_back(project(timeline.calls, &Call::group));
    sort_unique(named);
    for (const Group& group : timeline.groups) {
      const GroupKey key = group.key();
      if (std::ranges::binary_search(named, key)) keep_group(grouping.groups, {key, group, false});
    }
  }

  infer(team, roster, timelines, project(timelines, own_lanes), grouping);
  Grouping split = grouping;
  infer(team, roster, timelines, project(timelines, split_single_stream), split);

  for (size_t t = 0; t < timelines.size(); ++t) {
    if (split.of_calls[t] != grouping.of_calls[t] &&
        split_is_better(grouping, split, t, roster.world_of(timelines[t].rank).size())) {
      grouping.of_calls[t] = std::move(split.of_calls[t]);
    }
    group_lost_calls(timelines[t], grouping.of_calls[t]);
  }
  grouping.groups = std::move(split.groups);
  for (size_t t = 0; t < timelines.size(); ++t)
    group_messages(timelines[t], grouping.of_calls[t], grouping.groups);
  drop_unused_groups(grouping);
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
