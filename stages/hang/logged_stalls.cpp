#include "stages/hang/logged_stalls.h"

#include <algorithm>

namespace lockstep::hang {
namespace {

bool is_logged(const Standing* standing) { return standing != nullptr && standing->from_log; }

int64_t arrivals_in(const Meeting& meeting, Op op) {
  return std::ranges::count(meeting.arrivals, op, [](const Arrival& arrival) { return arrival.call->op; });
}

// Whether every rank of the job waits in this kind of call, and in no other.
bool all_wait_in(const WaitGraph& graph, Op op) {
  const auto waits = [](const RankNode& node) { return node.state == RankState::kWaiting; };
  return std::ranges::all_of(graph.ranks, waits) &&
         std::ranges::all_of(graph.meetings, [op](const Meeting& meeting) {
           return meeting.channel->traffic == Traffic::kUnaddressed &&
                  arrivals_in(meeting, op) == std::ssize(meeting.arrivals);
         });
}

bool may_lack_members(const Meeting& meeting, const WaitGraph& graph, int64_t logged_ranks) {
  const Channel& channel = *meeting.channel;
  if (channel.traffic == Traffic::kUnaddressed) {
    // Two ranks have only each other for a peer.
    return graph.ranks.size() != 2 || arrivals_in(meeting, Op::kSend) != 1 ||
           arrivals_in(meeting, Op::kRecv) != 1;
  }
  return !channel.declared && std::ranges::count_if(channel.seats, is_logged, &Seat::standing) < logged_ranks;
}

}  // namespace

void reconsider_logged_stalls(std::vector<Origin>& origins, const WaitGraph& graph) {
  const int64_t logged_ranks = std::ranges::count_if(graph.ranks, is_logged, &RankNode::standing);
  const bool one_way = all_wait_in(graph, Op::kSend) || all_wait_in(graph, Op::kRecv);
  const auto is_open = [&](const Meeting* meeting) {
    return may_lack_members(*meeting, graph, logged_ranks);
  };
  for (Origin& origin : origins) {
    if (origin.kind != OriginKind::kInFlight || std::ranges::none_of(origin.meetings, is_open)) continue;
    origin.kind = one_way ? OriginKind::kOneWay : OriginKind::kUnclear;
    origin.doubtful = !one_way;
    // Of more than two, some may only be waiting for the cycle.
    if (one_way && origin.meetings.front()->arrivals.size() == 2)
      origin.culprits = origin.meetings.front()->arrived();
  }
  // Ranks that nobody has heard from would explain those calls too.
  if (std::ranges::count(origins, OriginKind::kVague, &Origin::kind) > 0)
    std::erase_if(origins, [](const Origin& origin) { return origin.kind == OriginKind::kUnclear; });
  std::ranges::stable_sort(origins, {}, &Origin::kind);
}

}  // namespace lockstep::hang
