#pragma once

#include <map>
#include <vector>

#include "core/communication.h"
#include "core/statistics.h"

// Transfer times, summed up in a size that does not grow with the number of collectives.
namespace lockstep::diagnose {

struct Transfer {
  CollectiveKey key;
  StepId step;
  ByteCount size = kUnknownSize;
  Nanos duration{};  // the shortest member's, who waited for nobody; this needs no clock
  Nanos exposed{};   // summed over the members
  Nanos knock_on{};  // the waiting that it caused later

  void serialize(auto& archive) { archive(key, step, size, duration, exposed, knock_on); }
};

// Collectives that should take the same time.
struct TransferKind {
  GroupKey group;
  Op op = Op::kOther;
  int32_t size_class = 0;  // negative if the size is unknown; the place in the step then stands in for it

  auto operator<=>(const TransferKind&) const = default;
  void serialize(auto& archive) { archive(group, op, size_class); }
};

TransferKind kind_of(GroupKey group, Op op, ByteCount size, int32_t slot);

struct TransferTally {
  static constexpr size_t kLongestKept = 8;

  DurationHistogram durations;
  Nanos exposed{};
  Nanos knock_on{};
  std::vector<Transfer> longest;  // longest first

  // Counts all but its `knock_on`, which arrives in parts.
  void add(const Transfer& transfer);
  void merge(const TransferTally& other);
  void serialize(auto& archive) { archive(durations, exposed, knock_on, longest); }
};

using TransferTallies = std::map<TransferKind, TransferTally>;

}  // namespace lockstep::diagnose
