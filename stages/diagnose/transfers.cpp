#include "stages/diagnose/transfers.h"

#include <algorithm>

namespace lockstep::diagnose {
namespace {

constexpr int kSizeClassBits = 4;  // sizes within 6% of each other

void keep_if_long(const Transfer& transfer, std::vector<Transfer>& longest) {
  const auto order = [](const Transfer& one) { return std::pair(-one.duration, one.key); };
  longest.insert(std::ranges::lower_bound(longest, order(transfer), {}, order), transfer);
  if (longest.size() > TransferTally::kLongestKept) longest.pop_back();
}

}  // namespace

TransferKind kind_of(GroupKey group, Op op, ByteCount size, int32_t slot) {
  return {group, op, size == kUnknownSize ? -1 - slot : log_bucket(size.value, kSizeClassBits)};
}

void TransferTally::add(const Transfer& transfer) {
  durations.add(transfer.duration);
  exposed += transfer.exposed;
  keep_if_long(transfer, longest);
}

void TransferTally::merge(const TransferTally& other) {
  durations.merge(other.durations);
  exposed += other.exposed;
  knock_on += other.knock_on;
  for (const Transfer& transfer : other.longest) keep_if_long(transfer, longest);
}

}  // namespace lockstep::diagnose
