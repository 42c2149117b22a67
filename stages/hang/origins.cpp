#include "stages/hang/origins.h"

#include <map>
#include <set>

#include "core/algorithms.h"

namespace lockstep::hang {
namespace {

using Node = WaitGraph::Node;

// The meetings that wait for the rank, smallest group first: that is where it was missed first.
std::vector<const Meeting*> meetings_awaiting(const WaitGraph& graph, Node rank) {
  auto meetings = project(graph.awaited_by[rank], [&](Node node) { return &graph.meeting(node); });
  std::ranges::stable_sort(meetings, {}, [](const Meeting* meeting) {
    return std::pair(!meeting->passed, meeting->channel->group.members.size());
  });
  return meetings;
}

std::optional<Origin> origin_at_rank(const WaitGraph& graph, Node rank) {
  Origin origin{.nodes = {rank},
                .culprits = RankSet({TraceRank::at(rank)}),
                .meetings = meetings_awaiting(graph, rank)};
  const RankNode& node = graph.ranks[rank];
  if (origin.meetings.empty()) {
    origin.kind = OriginKind::kFrozen;
    origin.doubtful = true;
    return node.standing != nullptr && node.standing->frozen ? std::optional(origin) : std::nullopt;
  }
  switch (node.state) {
    case RankState::kMissing: origin.kind = OriginKind::kSilent; break;
    case RankState::kUnstarted: origin.kind = OriginKind::kUnstarted; break;
    case RankState::kLeftBehind: origin.kind = OriginKind::kLeftBehind; break;
    case RankState::kIdle:
    case RankState::kWaiting: origin.kind = OriginKind::kIdle; break;
    case RankState::kOutdated:
    case RankState::kUnreadable:
      origin.kind = OriginKind::kUnreadable;
      origin.doubtful = true;
      break;
  }
  return origin;
}

// A rank whose calls were all overtaken may only have posted them early, and have stopped in its own code.
std::vector<TraceRank> not_surely_waiting(std::span<const Meeting* const> meetings) {
  std::set<TraceRank> waiting;
  std::vector<TraceRank> others;
  for (const Meeting* meeting : meetings) {
    for (const Arrival& arrival : meeting->arrivals) {
      others.push_back(arrival.standing->rank);
      if (!arrival.call->overtaken) waiting.insert(arrival.standing->rank);
    }
  }
  std::erase_if(others, [&](TraceRank rank) { return waiting.empty() || waiting.contains(rank); });
  return others;
}

void describe_cycle(const WaitGraph& graph, Origin& origin) {
  std::vector<const Meeting*>& meetings = origin.meetings;
  if (const RankSet unsure(not_surely_waiting(meetings)); !unsure.empty()) {
    origin = {.kind = OriginKind::kIdle,
              .nodes = project(unsure.to_vector(), &TraceRank::index),
              .culprits = unsure,
              .meetings = meetings_awaiting(graph, unsure[0].index()),
              .doubtful = true};
    return;
  }
  origin.kind = OriginKind::kCycle;
  origin.doubtful = std::ranges::any_of(meetings, &Meeting::only_queued);
  std::vector<TraceRank> ranks;
  for (const Node node : origin.nodes) {
    if (graph.is_rank(node)) ranks.push_back(TraceRank::at(node));
  }
  origin.culprits = RankSet(ranks);
  if (meetings.size() != 2) return;

  // Two camps that wait for each other: the smaller one took the calls in the wrong order.
  const auto camp = [&](const Meeting* meeting) { return meeting->arrived().count_shared(origin.culprits); };
  std::ranges::stable_sort(meetings, {}, camp);
  if (camp(meetings[0]) == camp(meetings[1])) return;
  const RankSet smaller = meetings[0]->arrived();
  std::erase_if(ranks, [&](TraceRank rank) { return !smaller.contains(rank); });
  origin.culprits = RankSet(std::move(ranks));
}

std::optional<Origin> origin_at_meetings(const WaitGraph& graph, std::vector<Node> nodes) {
  Origin origin{.nodes = std::move(nodes)};
  std::vector<const Meeting*> complete;
  for (const Node node : origin.nodes) {
    if (graph.is_rank(node)) continue;
    const Meeting& meeting = graph.meeting(node);
    if (meeting.disagreement) return std::nullopt;  // an origin already
    origin.meetings.push_back(&meeting);
    if (meeting.awaited.empty()) complete.push_back(&meeting);
  }
  if (complete.empty()) {
    describe_cycle(graph, origin);
    return origin;
  }
  origin.kind = complete.front()->vague ? OriginKind::kVague : OriginKind::kInFlight;
  origin.doubtful = complete.front()->vague || complete.front()->channel->traffic == Traffic::kUnaddressed;
  origin.meetings = std::move(complete);
  return origin;
}

// The groups all of whose recorded members are idle and awaited.
std::vector<const Channel*> idle_groups(std::span<const Origin> origins, std::span<const Channel> channels) {
  std::set<TraceRank> idle;
  for (const Origin& origin : origins) {
    if (origin.kind == OriginKind::kIdle) idle.insert(origin.culprits[0]);
  }
  std::vector<const Channel*> found;
  for (const Channel& channel : channels) {
    const auto is_idle = [&](const Seat& seat) { return idle.contains(seat.rank()); };
    if (channel.group.name != kWorldGroup && std::ranges::all_of(channel.seats, is_idle))
      found.push_back(&channel);
  }
  return found;
}

// A rank whose dump is missing, and whose only partners in some group are idle, would be waiting for them.
void excuse_missing_victims(std::vector<Origin>& origins, std::span<const Channel> channels) {
  std::set<TraceRank> excused;
  for (const Channel* channel : idle_groups(origins, channels)) {
    if (channel->unheard.size() == 1) excused.insert(channel->unheard[0]);
  }
  std::erase_if(origins, [&](const Origin& origin) {
    return origin.kind == OriginKind::kSilent && excused.contains(origin.culprits[0]);
  });
}

// The meetings that wait, however indirectly, for a culprit whose own record shows its fault.
std::vector<const Meeting*> meetings_behind_firm_origins(const WaitGraph& graph,
                                                         std::span<const Origin> origins) {
  std::vector<Node> open;
  for (const Origin& origin : origins) {
    if (!origin.doubtful && !origin.culprits.empty() && origin.kind != OriginKind::kSilent)
      append(open, origin.nodes);
  }
  std::vector<bool> seen(graph.awaited_by.size());
  std::vector<const Meeting*> meetings;
  while (!open.empty()) {
    const Node node = open.back();
    open.pop_back();
    if (seen[node]) continue;
    seen[node] = true;
    if (!graph.is_rank(node)) meetings.push_back(&graph.meeting(node));
    append(open, graph.awaited_by[node]);
  }
  return meetings;
}

// Members of a collective run the same program, so this is also its place in that of a member without a dump.
int64_t position_of(const Meeting& meeting) {
  return std::ranges::min(
      project(meeting.arrivals, [](const Arrival& arrival) { return arrival.call->position; }));
}

// A rank without a dump may also be waiting in a call that a firm culprit holds up, unless it was missed
// before that call. If NCCL's watchdog gave the call up, the rank would have logged that like the others.
void excuse_missing_members(std::vector<Origin>& origins, const WaitGraph& graph) {
  if (std::ranges::count(origins, OriginKind::kSilent, &Origin::kind) == 0) return;
  std::map<TraceRank, int64_t> held_at;
  for (const Meeting* meeting : meetings_behind_firm_origins(graph, origins)) {
    if (meeting->channel->group.backend != Backend::kHost && meeting->timed_out()) continue;
    const int64_t position = position_of(*meeting);
    for (const TraceRank rank : meeting->channel->unheard.to_vector()) {
      int64_t& earliest = held_at.try_emplace(rank, position).first->second;
      earliest = std::min(earliest, position);
    }
  }
  std::erase_if(origins, [&](const Origin& origin) {
    if (origin.kind != OriginKind::kSilent || !held_at.contains(origin.culprits[0])) return false;
    return std::ranges::none_of(origin.meetings, [&](const Meeting* missed) {
      return missed->channel->traffic == Traffic::kCollectives &&
             position_of(*missed) < held_at.at(origin.culprits[0]);
    });
  });
}

// A stage that waits in a receive is idle as a whole, whereas a culprit leaves its own partners waiting.
void excuse_hidden_victims(std::vector<Origin>& origins, std::span<const Channel> channels) {
  std::set<TraceRank> together;
  for (const Channel* channel : idle_groups(origins, channels)) {
    for (const Seat& seat : channel->seats) {
      if (channel->seats.size() > 1) together.insert(seat.rank());
    }
  }
  for (Origin& origin : origins) {
    if (origin.kind == OriginKind::kIdle && together.contains(origin.culprits[0])) origin.doubtful = true;
  }
  // A fault of another kind stops a pipeline too.
  const auto is_other_fault = [](const Origin& origin) {
    return origin.kind == OriginKind::kMismatch || origin.kind == OriginKind::kSilent ||
           origin.kind == OriginKind::kCycle;
  };
  if (std::ranges::none_of(origins, is_other_fault)) return;
  for (Origin& origin : origins) origin.doubtful = origin.doubtful || origin.kind == OriginKind::kIdle;
}

}  // namespace

std::vector<Origin> find_origins(const WaitGraph& graph, std::span<const Channel> channels) {
  std::vector<Origin> origins;
  for (Node node = graph.ranks.size(); node < graph.waits_for.size(); ++node) {
    const Meeting& meeting = graph.meeting(node);
    if (meeting.disagreement)
      origins.push_back({OriginKind::kMismatch, {node}, meeting.disagreement->strays, {&meeting}});
  }
  for (std::vector<Node>& sink : find_sinks(graph)) {
    std::optional<Origin> origin = sink.size() == 1 && graph.is_rank(sink.front())
                                       ? origin_at_rank(graph, sink.front())
                                       : origin_at_meetings(graph, std::move(sink));
    if (origin) origins.push_back(std::move(*origin));
  }
  excuse_missing_victims(origins, channels);
  if (may_hide_transfers(graph, channels)) excuse_hidden_victims(origins, channels);
  excuse_missing_members(origins, graph);
  std::ranges::stable_sort(origins, {}, &Origin::kind);
  return origins;
}

bool may_hide_transfers(const WaitGraph& graph, std::span<const Channel> channels) {
  DisjointSets parts(graph.ranks.size());
  std::vector<size_t> grouped;
  for (const Channel& channel : channels) {
    if (channel.group.backend != Backend::kHost || channel.traffic != Traffic::kCollectives) return false;
    if (channel.group.name == kWorldGroup) continue;
    grouped.push_back(channel.seats.front().rank().index());
    for (const Seat& seat : channel.seats) parts.join(grouped.back(), seat.rank().index());
  }
  return std::ranges::any_of(grouped,
                             [&](size_t rank) { return parts.find(rank) != parts.find(grouped.front()); });
}

}  // namespace lockstep::hang
