#include "stages/align/peers.h"

#include <bit>
#include <map>
#include <set>

#include "core/messages.h"

namespace lockstep::align {
namespace {

using timeline::Call;
using timeline::Timeline;

// Calls `visit(call, members)` for each send and receive. The members of its group are empty if unknown.
void for_each_message(Timeline& timeline, auto visit) {
  std::map<GroupKey, RankSet> members;
  for (const Group& group : timeline.groups) members[group.key()] = group.members;
  for (Call& call : timeline.calls) {
    if (is_point_to_point(call.op)) visit(call, members[call.group]);
  }
}

bool lacks_group(const Call& call) { return call.peer != kNoRank && call.group == kNoGroup; }

// Bit i is set if this rank's messages cannot be of its i-th group. The last bit stands for the whole job.
constexpr size_t kWholeJob = 63;
uint64_t impossible_groups(const Timeline& timeline, int32_t world_size) {
  std::set<TraceRank> peers;
  for (const Call& call : timeline.calls) {
    if (lacks_group(call)) peers.insert(call.peer);
  }
  const auto rules_out = [&](const RankSet& members) {
    return std::ranges::any_of(peers, [&](TraceRank peer) {
      return peer.value >= members.size() || members[peer.value] == timeline.rank;
    });
  };
  uint64_t bits = uint64_t{rules_out(RankSet::strided(0, 1, world_size))} << kWholeJob;

  for (size_t i = 0; i < kWholeJob; ++i)
    bits |= uint64_t{rules_out(i < timeline.groups.size() ? timeline.groups[i].members : RankSet())} << i;
  return bits;
}

// Collective.
void infer_groups_of_messages(Exchange& exchange, const Roster& roster, std::span<Timeline> timelines) {
  uint64_t impossible = 0;
  for (const Timeline& timeline : timelines) impossible |= impossible_groups(timeline, roster.world_size);
  for (const uint64_t theirs : gather_everywhere(exchange, std::vector{impossible})) impossible |= theirs;
  if ((impossible >> kWholeJob) == 0) return;

  for (Timeline& timeline : timelines) {
    for (Call& call : timeline.calls) {
      if (!lacks_group(call)) continue;
      call.peer = std::has_single_bit(~impossible)
                      ? timeline.groups[std::countr_one(impossible)].members[call.peer.value]
                      : kNoRank;
    }
  }
}

}  // namespace

void resolve_peers(Exchange& exchange, const Roster& roster, std::span<Timeline> timelines) {
  infer_groups_of_messages(exchange, roster, timelines);
  int64_t positions = 0;
  for (Timeline& timeline : timelines) {
    for_each_message(timeline, [&](const Call& call, const RankSet& members) {
      if (call.peer == kNoRank || call.peer.value >= members.size()) return;
      const bool could_be_rank = call.peer != timeline.rank && members.contains(call.peer);
      if (!could_be_rank && members[call.peer.value] != timeline.rank) ++positions;
    });
  }
  const bool are_positions = sum_everywhere(exchange, positions) > 0;

  for (Timeline& timeline : timelines) {
    for_each_message(timeline, [&](Call& call, const RankSet& members) {
      if (members.size() == 2) {
        call.peer = members[members[0] == timeline.rank ? 1 : 0];
      } else if (are_positions && call.peer != kNoRank && call.peer.value < members.size()) {
        call.peer = members[call.peer.value];
      }
      if (call.peer == timeline.rank || call.peer.value >= roster.world_size) call.peer = kNoRank;
      call.upwards = call.peer != kNoRank && (call.op == Op::kSend) == (timeline.rank < call.peer);
    });
  }
}

}  // namespace lockstep::align
