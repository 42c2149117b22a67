#include "stages/align/peers.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/algorithms.h"
#include "core/messages.h"
#include "stages/align/mesh.h"

namespace lockstep::align {
namespace {

using timeline::Call;
using timeline::Timeline;

constexpr size_t kMaxCarriers = 64;

bool lacks_group(const Call& call) { return call.peer != kNoRank && call.group == kNoGroup; }
bool names_group(const Call& call) { return is_point_to_point(call.op) && call.group != kNoGroup; }

TraceRank member_at(const RankSet& members, TraceRank position) {
  return position != kNoRank && position.value < members.size() ? members[position.value] : kNoRank;
}

// The groups that might carry a rank's messages, with the whole job first. `positions` is how many the run
// uses.
std::vector<RankSet> carriers_of(const Timeline& timeline, const Roster& roster, int32_t positions) {
  std::vector<RankSet> carriers{roster.world_of(timeline.rank)};
  std::vector<Group> groups = timeline.groups;
  if (groups.empty()) {
    groups = mesh_groups(timeline.rank, carriers.front());
    std::erase_if(groups, [positions](const Group& group) { return group.size != positions; });
  }
  append(carriers, project(groups, &Group::members));
  carriers.resize(kMaxCarriers);
  return carriers;
}

// Bit i is set if carrier i is too small, would have the rank write to itself, or puts it well beyond the
// `used` positions, where nobody would answer it.
uint64_t rule_out(std::span<const RankSet> carriers, const Timeline& timeline, int32_t used) {
  std::set<TraceRank> positions;
  for (const Call& call : timeline.calls) {
    if (lacks_group(call)) positions.insert(call.peer);
  }
  uint64_t bits = 0;
  for (size_t i = 0; i < carriers.size(); ++i) {
    const bool is_beyond = used < carriers[i].size() && carriers[i][used] < timeline.rank;
    for (const TraceRank position : positions) {
      const TraceRank peer = member_at(carriers[i], position);
      if (is_beyond || peer == kNoRank || peer == timeline.rank) bits |= uint64_t{1} << i;
    }
  }
  return bits;
}

// The member at `position`, if the carriers that are left agree on it.
TraceRank agreed_peer(std::span<const RankSet> carriers, uint64_t ruled_out, TraceRank position) {
  if ((ruled_out & 1) == 0) return member_at(carriers.front(), position);
  std::set<TraceRank> peers;
  for (size_t i = 0; i < carriers.size(); ++i) {
    if (((ruled_out >> i) & 1) == 0) peers.insert(member_at(carriers[i], position));
  }
  return peers.size() == 1 ? *peers.begin() : kNoRank;
}

// Collective.
void resolve_without_groups(Exchange& exchange, const Roster& roster, std::span<Timeline> timelines) {
  int32_t positions = 0;
  for (const Timeline& timeline : timelines) {
    for (const Call& call : timeline.calls) {
      if (lacks_group(call)) positions = std::max(positions, call.peer.value + 1);
    }
  }
  positions = std::ranges::max(gather_everywhere(exchange, std::vector{positions}));
  if (positions == 0) return;

  uint64_t ruled_out = 0;
  for (const Timeline& timeline : timelines)
    ruled_out |= rule_out(carriers_of(timeline, roster, positions), timeline, positions);
  for (const uint64_t theirs : gather_everywhere(exchange, std::vector{ruled_out})) ruled_out |= theirs;

  for (Timeline& timeline : timelines) {
    const std::vector<RankSet> carriers = carriers_of(timeline, roster, positions);
    for (Call& call : timeline.calls) {
      if (lacks_group(call)) call.peer = agreed_peer(carriers, ruled_out, call.peer);
    }
  }
}

// Calls `visit(call, rank, as_rank, members)` for each message that names its group. `as_rank` is its peer if
// that was written as a rank of the job.
void for_each_reading(const Roster& roster, std::span<Timeline> timelines, auto visit) {
  for (Timeline& timeline : timelines) {
    const RankSet world = roster.world_of(timeline.rank);
    std::map<GroupKey, RankSet> members;
    for (const Group& group : timeline.groups) members[group.key()] = group.members;
    for (Call& call : timeline.calls) {
      if (names_group(call)) visit(call, timeline.rank, member_at(world, call.peer), members[call.group]);
    }
  }
}

// Collective.
void resolve_within_groups(Exchange& exchange, const Roster& roster, std::span<Timeline> timelines) {
  int64_t positions = 0;
  for_each_reading(roster, timelines,
                   [&](const Call& call, TraceRank rank, TraceRank as_rank, const RankSet& members) {
                     const TraceRank as_position = member_at(members, call.peer);
                     const bool could_be_rank = as_rank != rank && members.contains(as_rank);
                     if (!could_be_rank && as_position != kNoRank && as_position != rank) ++positions;
                   });
  const bool are_positions = sum_everywhere(exchange, positions) > 0;

  for_each_reading(roster, timelines,
                   [&](Call& call, TraceRank rank, TraceRank as_rank, const RankSet& members) {
                     const TraceRank as_position = member_at(members, call.peer);
                     if (members.size() == 2) {
                       call.peer = members[members[0] == rank ? 1 : 0];
                     } else {
                       call.peer = are_positions && as_position != kNoRank ? as_position : as_rank;
                     }
                   });
}

}  // namespace

void resolve_peers(Exchange& exchange, const Roster& roster, std::span<Timeline> timelines) {
  resolve_without_groups(exchange, roster, timelines);
  resolve_within_groups(exchange, roster, timelines);
  for (Timeline& timeline : timelines) {
    for (Call& call : timeline.calls) {
      if (call.peer == timeline.rank) call.peer = kNoRank;
      call.upwards = call.peer != kNoRank && (call.op == Op::kSend) == (timeline.rank < call.peer);
    }
  }
}

}  // namespace lockstep::align
