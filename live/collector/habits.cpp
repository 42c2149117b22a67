#include "live/collector/habits.h"

#include "core/algorithms.h"
#include "core/statistics.h"

namespace lockstep::live {
namespace {

constexpr int kRepeatsOfARhythm = 2;
constexpr int kRepeatsOfAnyCall = 8;
constexpr ByteCount kLargestTally{16};
constexpr double kTimesUsualGap = 4;
constexpr size_t kUsualGaps = 9;

// Start-up has plenty of these: it hands out weights, takes turns at files, and counts things.
bool is_common_at_start(const ProbedCall& call) {
  return call.op == Op::kBarrier || call.op == Op::kBroadcast || call.op == Op::kAllGather ||
         call.op == Op::kOther || (call.size <= kLargestTally && call.sequence <= kRepeatsOfAnyCall);
}

}  // namespace

bool is_starting_up(const LiveRank& rank, const ProbedCall& pending) {
  const bool knows_start = std::ssize(rank.history) + std::ssize(rank.open) >= rank.positions;
  if (!knows_start || pending.step >= kRepeatsOfARhythm) return false;
  std::map<uint64_t, int> repeats;
  for (const ProbedCall& call : rank.history) {
    if (++repeats[signature_of(call)] >= kRepeatsOfAnyCall && !is_common_at_start(call)) return false;
  }
  return repeats[signature_of(pending)] < kRepeatsOfARhythm + (is_common_at_start(pending) ? 1 : 0);
}

Nanos own_break_before(const LiveRank& rank, const ProbedCall& pending) {
  if (rank.history.empty()) return 0ns;
  const Nanos gap = std::max(pending.start, pending.awaited) - rank.last_end;
  std::vector<double> usual;
  for (size_t i = rank.history.size() - 1; i > 0 && usual.size() < kUsualGaps; --i) {
    const ProbedCall& call = rank.history[i];
    if (signature_of(call) == signature_of(pending))
      usual.push_back(as_double(std::max(call.start, call.awaited) - rank.history[i - 1].end));
  }
  return gap > 0ns && (usual.empty() || as_double(gap) > kTimesUsualGap * median(usual)) ? gap : 0ns;
}

bool has_left_its_order(const LiveRank& rank) {
  constexpr size_t kLongestContext = 32;
  const std::vector<uint64_t> calls = project(latest_calls(rank, rank.history.size()), signature_of);
  const std::span all(calls);
  const auto latest = all.last(std::min(kLongestContext, all.size() / 3));
  return !latest.empty() && std::ranges::search(all.first(all.size() - 1), latest).empty();
}

}  // namespace lockstep::live
