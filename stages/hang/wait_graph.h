#pragma once

#include <optional>
#include <span>
#include <vector>

#include "stages/hang/disagreement.h"

// Who waits for whom.
//
// A rank waits at the *meetings* that are at the front of its queue, and a meeting waits for the members that
// have not reached it. With meetings as nodes of their own, the edges number no more than the calls, where
// edges from rank to rank would number their square. A hang begins where no edge leads further.
namespace lockstep::hang {

enum class RankState : uint8_t {
  kMissing,     // it has no record
  kUnreadable,  // its dump is damaged
  kOutdated,    // a peer has finished a call that its record has yet to enter, so it moved on after its dump
  kIdle,        // it is in no call
  kWaiting,
  kUnstarted,   // it enqueued a call that its peers' devices have started, and its own has not
  kLeftBehind,  // it is still in a call that its peers have finished
};

struct RankNode {
  RankState state = RankState::kMissing;
  const Standing* standing = nullptr;
  int64_t calls_behind = 0;  // its pending calls that a peer has finished
};

struct Arrival {
  const Standing* standing = nullptr;
  const KeptCall* call = nullptr;
};

// One collective, or one send with its receive.
struct Meeting {
  const Channel* channel = nullptr;
  int64_t sequence = 0;
  Op op = Op::kOther;
  std::vector<Arrival> arrivals;
  std::vector<TraceRank> awaited;
  bool only_queued = false;  // an awaited rank has enqueued it, behind something else
  bool passed = false;       // a member has finished it
  bool vague = false;        // it waits for some of the channel's unheard ranks, and nothing says which
  std::optional<Disagreement> disagreement;

  [[nodiscard]] RankSet arrived() const;
  // Whether some member gave the call up.
  [[nodiscard]] bool timed_out() const;
  // "all_reduce 20 of group tp (ranks 2-3)", "the transfer from rank 2 to rank 6 in group pp".
  [[nodiscard]] std::string describe() const;
};

// Nodes are the ranks, by their number, and then the meetings.
struct WaitGraph {
  using Node = size_t;

  std::vector<RankNode> ranks;
  std::vector<Meeting> meetings;
  std::vector<std::vector<Node>> waits_for;
  std::vector<std::vector<Node>> awaited_by;

  [[nodiscard]] bool is_rank(Node node) const { return node < ranks.size(); }
  [[nodiscard]] const Meeting& meeting(Node node) const { return meetings[node - ranks.size()]; }
  [[nodiscard]] RankSet ranks_that_are(RankState state) const;
};

WaitGraph build_wait_graph(std::span<const Standing> standings, std::span<const Channel> channels,
                           int32_t world_size, const RankSet& unreadable);

// The strongly connected sets that no edge leaves, each sorted, in order of their first node.
std::vector<std::vector<WaitGraph::Node>> find_sinks(const WaitGraph& graph);

}  // namespace lockstep::hang
