#include "stages/hang/wait_graph.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "core/algorithms.h"
#include "stages/diagnose/wording.h"

namespace lockstep::hang {
namespace {

using Node = WaitGraph::Node;

// A channel's later meetings just wait for those who are at its first, so that the work stays linear.
constexpr size_t kMeetingsExamined = 8;

// Whether the call's end shows that every member had entered it.
bool needs_everyone(const RecordedCall& call) { return involves_all(call.op) || call.op == Op::kRecv; }

class GraphBuilder {
 public:
  GraphBuilder(std::span<const Standing> standings, std::span<const Channel> channels, int32_t world_size,
               const RankSet& unreadable)
      : channels_(channels) {
    graph_.ranks.resize(world_size);
    for (const TraceRank rank : unreadable.to_vector()) node(rank).state = RankState::kUnreadable;
    for (const Standing& standing : standings)
      node(standing.rank) = {standing.pending_calls > 0 ? RankState::kWaiting : RankState::kIdle, &standing};
  }

  WaitGraph build() && {
    for (const Channel& channel : channels_) compare_progress(channel);
    for (const Channel& channel : channels_) add_meetings(channel);
    suspect_the_unheard();
    connect();
    return std::move(graph_);
  }

 private:
  RankNode& node(TraceRank rank) { return graph_.ranks[rank.index()]; }

  void compare_progress(const Channel& channel) {
    if (!channel.aligned) return;
    int64_t finished_by_any = 0;
    int64_t entered_by_all = 0;
    for (const Seat& seat : channel.seats) {
      if (seat.lane == nullptr) continue;
      finished_by_any = std::max(finished_by_any, seat.finished());
      for (const KeptCall& call : seat.lane->calls) {
        if (!call.pending() && needs_everyone(call)) entered_by_all = std::max(entered_by_all, call.sequence);
      }
    }
    for (const Seat& seat : channel.seats) {
      if (seat.lane == nullptr) continue;
      if (seat.entered() < entered_by_all) node(seat.rank()).state = RankState::kOutdated;
      node(seat.rank()).calls_behind += std::min(seat.entered(), finished_by_any) - seat.finished();
    }
  }

  void add_meetings(const Channel& channel) {
    std::map<int64_t, std::vector<Arrival>> fronts;
    for (const Seat& seat : channel.seats) {
      const KeptCall* call = seat.call(seat.finished() + 1);
      if (call != nullptr && call->at_front && node(seat.rank()).state != RankState::kOutdated)
        fronts[seat.finished() + 1].push_back({seat.standing, call});
    }
    const size_t first = graph_.meetings.size();
    for (auto& [sequence, arrivals] : fronts) {
      Meeting meeting{.channel = &channel, .sequence = sequence, .arrivals = std::move(arrivals)};
      meeting.op =
          most_common(project(meeting.arrivals, [](const Arrival& arrival) { return arrival.call->op; }));
      if (graph_.meetings.size() - first < kMeetingsExamined) {
        examine(meeting);
      } else {
        meeting.awaited = {graph_.meetings[first].arrivals.front().standing->rank};
      }
      graph_.meetings.push_back(std::move(meeting));
    }
  }

  void examine(Meeting& meeting) {
    const Channel& channel = *meeting.channel;
    if (channel.traffic == Traffic::kUnaddressed) return;
    for (const Seat& seat : channel.seats) {
      const KeptCall* call = seat.call(meeting.sequence);
      if (call != nullptr ? !call->pending() : seat.lane != nullptr && seat.finished() >= meeting.sequence) {
        meeting.passed = true;
      } else if (call == nullptr || !call->at_front || node(seat.rank()).state == RankState::kOutdated) {
        meeting.awaited.push_back(seat.rank());
        meeting.only_queued = meeting.only_queued || seat.entered() >= meeting.sequence;
      }
    }
    meeting.disagreement = find_disagreement(channel, meeting.sequence, channels_);
    if (meeting.disagreement) return;

    // Hosts pass data on for each other, so one that falls silent in mid-call leaves some others in it.
    if (meeting.passed && channel.declared && channel.group.backend == Backend::kHost &&
        !channel.unheard.empty() && meeting.timed_out()) {
      meeting.awaited = channel.unheard.to_vector();
      return;
    }

    // The root of a broadcast may finish while others wait for a member that has yet to come.
    if (meeting.passed &&
        (involves_all(meeting.op) || (meeting.awaited.empty() && channel.unheard.empty()))) {
      for (const Arrival& arrival : meeting.arrivals)
        node(arrival.standing->rank).state = RankState::kLeftBehind;
      meeting.awaited.clear();
    } else if (meeting.awaited.empty()) {
      await_the_unstarted(meeting);
    }
  }

  // Starts are recorded only with timing, so one that is missing counts only beside one that is there.
  void await_the_unstarted(Meeting& meeting) {
    const auto has_started = [](const Arrival& arrival) {
      return arrival.call->state == CallState::kStarted;
    };
    if (std::ranges::none_of(meeting.arrivals, has_started)) return;
    for (const Arrival& arrival : meeting.arrivals) {
      // A rank that has only a log says nothing of starts.
      if (has_started(arrival) || arrival.call->created == 0ns) continue;
      meeting.awaited.push_back(arrival.standing->rank);
      RankState& state = node(arrival.standing->rank).state;
      if (state == RankState::kWaiting) state = RankState::kUnstarted;
    }
    std::erase_if(meeting.arrivals, [&](const Arrival& arrival) {
      return std::ranges::binary_search(meeting.awaited, arrival.standing->rank);
    });
  }

  // A dump may be missing for any reason, so its rank is suspected only where nobody else explains a wait,
  // and the meetings with the fewest suspects are asked first.
  void suspect_the_unheard() {
    std::vector<Meeting*> unexplained;
    for (Meeting& meeting : graph_.meetings) {
      const bool explained =
          !meeting.awaited.empty() || meeting.disagreement || (meeting.passed && involves_all(meeting.op));
      if (!explained && !meeting.channel->unheard.empty()) unexplained.push_back(&meeting);
    }
    std::ranges::stable_sort(unexplained, {},
                             [](const Meeting* meeting) { return meeting->channel->unheard.size(); });

    std::set<TraceRank> suspects;
    for (Meeting* meeting : unexplained) {
      const std::vector<TraceRank> unheard = meeting->channel->unheard.to_vector();
      std::ranges::copy_if(unheard, std::back_inserter(meeting->awaited),
                           [&](TraceRank rank) { return suspects.contains(rank); });
      if (!meeting->awaited.empty()) continue;
      // Ranks may have gone past a broadcast, and have had no reason to speak.
      meeting->vague =
          2 * unheard.size() > graph_.ranks.size() || (unheard.size() > 1 && !involves_all(meeting->op));
      if (meeting->vague) continue;
      meeting->awaited = unheard;
      suspects.insert(unheard.begin(), unheard.end());
    }
  }

  void connect() {
    const size_t nodes = graph_.ranks.size() + graph_.meetings.size();
    graph_.waits_for.resize(nodes);
    graph_.awaited_by.resize(nodes);
    const auto add_edge = [&](Node from, Node to) {
      graph_.waits_for[from].push_back(to);
      graph_.awaited_by[to].push_back(from);
    };
    for (Node at = graph_.ranks.size(); at < nodes; ++at) {
      const Meeting& meeting = graph_.meeting(at);
      for (const TraceRank rank : meeting.awaited) add_edge(at, rank.index());
      for (const Arrival& arrival : meeting.arrivals) {
        const TraceRank rank = arrival.standing->rank;
        if (node(rank).state != RankState::kLeftBehind) add_edge(rank.index(), at);
        // Where all have come, each needs the others, and one of them may be held by another meeting.
        if (meeting.awaited.empty()) add_edge(at, rank.index());
      }
    }
  }

  std::span<const Channel> channels_;
  WaitGraph graph_;
};

// In the order in which a depth-first search leaves them. A chain may be as long as the job is large, so this
// does not recurse.
std::vector<Node> finishing_order(const std::vector<std::vector<Node>>& edges) {
  std::vector<Node> order;
  std::vector<bool> seen(edges.size());
  std::vector<std::pair<Node, size_t>> path;
  for (Node start = 0; start < edges.size(); ++start) {
    if (!seen[start]) path.emplace_back(start, 0);
    while (!path.empty()) {
      auto& [node, followed] = path.back();
      seen[node] = true;
      if (followed == edges[node].size()) {
        order.push_back(node);
        path.pop_back();
      } else if (const Node next = edges[node][followed++]; !seen[next]) {
        path.emplace_back(next, 0);
      }
    }
  }
  return order;
}

}  // namespace

RankSet Meeting::arrived() const {
  return RankSet(project(arrivals, [](const Arrival& arrival) { return arrival.standing->rank; }));
}

bool Meeting::timed_out() const {
  return std::ranges::any_of(arrivals,
                             [](const Arrival& arrival) { return arrival.call->timed_out_after > 0ns; });
}

std::string Meeting::describe() const {
  if (channel->traffic == Traffic::kCollectives) {
    // Where members are inferred, those that never called the group are known only by being awaited.
    Group group = channel->group;
    std::vector<TraceRank> members = group.members.to_vector();
    append(members, awaited);
    group.members = RankSet(std::move(members));
    return fmt::format("{} {} of {}", op == Op::kOther || disagreement ? "call" : name_of(op), sequence,
                       diagnose::describe_group(group));
  }
  const std::string group =
      diagnose::describe_group({.name = channel->group.name, .description = channel->group.description});
  if (channel->traffic == Traffic::kUnaddressed) return "a transfer or batch in " + group;
  const RankSet& ends = channel->group.members;
  const bool first_sends =
      (arrivals.front().standing->rank == ends[0]) == (arrivals.front().call->op == Op::kSend);
  return fmt::format("the transfer from rank {} to rank {} in {}", ends[first_sends ? 0 : 1].value,
                     ends[first_sends ? 1 : 0].value, group);
}

RankSet WaitGraph::ranks_that_are(RankState state) const {
  std::vector<TraceRank> found;
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    if (ranks[rank].state == state) found.push_back(TraceRank::at(rank));
  }
  return RankSet(std::move(found));
}

WaitGraph build_wait_graph(std::span<const Standing> standings, std::span<const Channel> channels,
                           int32_t world_size, const RankSet& unreadable) {
  return GraphBuilder(standings, channels, world_size, unreadable).build();
}

// Kosaraju's algorithm, which finds a set only after all those that it leads to.
std::vector<std::vector<Node>> find_sinks(const WaitGraph& graph) {
  constexpr Node kUnassigned = SIZE_MAX;
  std::vector<Node> set_of(graph.waits_for.size(), kUnassigned);
  std::vector<std::vector<Node>> sinks;
  for (std::vector<Node> order = finishing_order(graph.awaited_by); !order.empty(); order.pop_back()) {
    const Node start = order.back();
    if (set_of[start] != kUnassigned) continue;
    set_of[start] = start;
    std::vector<Node> members{start};
    bool is_sink = true;
    for (size_t i = 0; i < members.size(); ++i) {
      for (const Node next : graph.waits_for[members[i]]) {
        if (set_of[next] == kUnassigned) {
          set_of[next] = start;
          members.push_back(next);
        }
        is_sink = is_sink && set_of[next] == start;
      }
    }
    std::ranges::sort(members);
    if (is_sink) sinks.push_back(std::move(members));
  }
  std::ranges::sort(sinks);
  return sinks;
}

}  // namespace lockstep::hang
