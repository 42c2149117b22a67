#pragma once

#include <optional>
#include <span>
#include <vector>

#include "stages/diagnose/survey.h"

// Holds each group's transfer times against those of its *siblings*: the groups of the same parallel
// dimension, which have the same size and stride and use the same kind of link. A group is also held against
// its own earlier steps.
namespace lockstep::diagnose {

// One kind of collective that is slow in a group.
struct SlowTransfers {
  Op op = Op::kOther;
  const TransferTally* tally = nullptr;
  Nanos typical{};
  Nanos expected{};
  std::optional<StepId> since;    // if the steps before were in order
  bool against_own_past = false;  // otherwise against its siblings
  Nanos lost{};
};

struct Standing {
  const Group* group = nullptr;
  bool inferred = false;
  std::vector<std::string> hosts;      // as link_hosts() gives them
  bool is_whole = true;                // otherwise it may be slow from waiting for a rank that left no trace
  std::optional<SlowTransfers> worst;  // the costliest
  Nanos lost{};                        // by all of its slow kinds
  // If it is plainly as fast as its siblings, the largest message that shows this. A small one tests only
  // latency.
  std::optional<ByteCount> proven_size;

  [[nodiscard]] bool crosses_hosts() const { return hosts.size() > 1; }
  // Whether it may use a host's inner links alone. Where nothing tells the hosts, consecutive ranks may.
  [[nodiscard]] bool is_local() const {
    const RankSet& members = group->members;
    return hosts.empty() ? members[members.size() - 1].value - members[0].value < members.size()
                         : !crosses_hosts();
  }
};

// By rank: its host, or a stand-in that is the same for the ranks of a host; empty if nothing tells. It only
// sorts links into kinds, and is never shown.
std::vector<std::string> link_hosts(const Roster& roster);

// For the groups that have siblings or have turned slow, in the order of `groups`.
std::vector<Standing> compare_groups(const Survey& survey, std::span<const GroupRow> groups,
                                     const Roster& roster);

}  // namespace lockstep::diagnose
