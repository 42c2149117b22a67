#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/results.h"
#include "core/roster.h"
#include "core/statistics.h"

// Transfer times, summed up in a size that does not grow with the number of collectives.
namespace lockstep::diagnose {

struct Transfer {
  CollectiveKey key;
  StepId step;
  ByteCount size = kUnknownSize;
  Nanos start{};     // on the common clock
  Nanos duration{};  // the shortest member's, who waited for nobody; this needs no clock
  Nanos exposed{};   // summed over the members
  Nanos knock_on{};  // the waiting that it caused later

  void serialize(auto& archive) { archive(key, step, size, start, duration, exposed, knock_on); }
};

// Collectives that should take the same time.
struct TransferKind {
  GroupKey group;
  Op op = Op::kOther;
  int32_t size_class = 0;  // negative if the size is unknown; the place in the step then stands in for it

  int32_t members = 0;  // whose calls were found

  // With neither sizes nor steps, all of a group's calls are of one kind, however much they differ.
  static constexpr int32_t kMixed = INT32_MIN;

  auto operator<=>(const TransferKind&) const = default;
  void serialize(auto& archive) { archive(group, op, size_class, members); }
};

TransferKind kind_of(GroupKey group, Op op, ByteCount size, int32_t slot, int32_t members);

struct StepTransfers {
  Nanos typical{};
  Nanos exposed{};

  void serialize(auto& archive) { archive(typical, exposed); }
};

struct TransferTally {
  static constexpr size_t kLongestKept = 8;

  DurationHistogram durations;
  Nanos exposed{};
  Nanos knock_on{};
  std::vector<Transfer> longest;  // longest first
  std::map<StepId, StepTransfers> steps;
  ByteCount size = kUnknownSize;  // the largest

  // All of one step's, of which there is at least one. Their `knock_on` is not counted, as it arrives in
  // parts.
  void add_step(std::span<const Transfer> transfers);
  void merge(const TransferTally& other);
  void serialize(auto& archive) { archive(durations, exposed, knock_on, longest, steps, size); }
};

using TransferTallies = std::map<TransferKind, TransferTally>;

// Of the collectives in which the calls of all traced members were found, if those are most of the group.
// Unless they are all of it, a "transfer" may include waiting for the rest.
std::vector<const TransferTallies::value_type*> tallies_of(const GroupRow& row, const TransferTallies& all,
                                                           const Roster& roster);

// The members that left no trace.
RankSet untraced_in(const Group& group, const Roster& roster);

}  // namespace lockstep::diagnose
