#include "stages/diagnose/transfers.h"

#include <algorithm>

#include "core/algorithms.h"

namespace lockstep::diagnose {
namespace {

constexpr int kSizeClassBits = 4;  // sizes within 6% of each other

void keep_if_long(const Transfer& transfer, std::vector<Transfer>& longest) {
  const auto order = [](const Transfer& one) { return std::pair(-one.duration, one.key); };
  longest.insert(std::ranges::lower_bound(longest, order(transfer), {}, order), transfer);
  if (longest.size() > TransferTally::kLongestKept) longest.pop_back();
}

}  // namespace

TransferKind kind_of(GroupKey group, Op op, ByteCount size, int32_t slot, int32_t members) {
  if (is_point_to_point(op)) op = Op::kSendRecv;
  if (size != kUnknownSize) return {group, op, log_bucket(size.value, kSizeClassBits), members};
  return {group, op, slot < 0 ? TransferKind::kMixed : -1 - slot, members};
}

RankSet untraced_in(const Group& group, const Roster& roster) {
  std::vector<TraceRank> members = group.members.to_vector();
  std::erase_if(members, [&](TraceRank rank) { return roster.contains(rank); });
  return RankSet(std::move(members));
}

std::vector<const TransferTallies::value_type*> tallies_of(const GroupRow& row, const TransferTallies& all,
                                                           const Roster& roster) {
  const int32_t traced = row.group.size - untraced_in(row.group, roster).size();
  std::vector<const TransferTallies::value_type*> tallies;
  for (auto entry = all.lower_bound({row.key, Op{}, INT32_MIN});
       entry != all.end() && entry->first.group == row.key; ++entry) {
    if (entry->first.members == traced && 2 * traced > row.group.size) tallies.push_back(&*entry);
  }
  return tallies;
}

void TransferTally::add_step(std::span<const Transfer> transfers) {
  StepTransfers& step = steps[transfers.front().step];
  step.typical =
      round_nanos(median(project(transfers, [](const Transfer& one) { return as_double(one.duration); })));
  for (const Transfer& transfer : transfers) {
    durations.add(transfer.duration);
    step.exposed += transfer.exposed;
    size = std::max(size, transfer.size);
    keep_if_long(transfer, longest);
  }
  exposed += step.exposed;
}

void TransferTally::merge(const TransferTally& other) {
  durations.merge(other.durations);
  exposed += other.exposed;
  knock_on += other.knock_on;
  size = std::max(size, other.size);
  steps.insert(other.steps.begin(), other.steps.end());
  for (const Transfer& transfer : other.longest) keep_if_long(transfer, longest);
}

}  // namespace lockstep::diagnose
