#include "live/collector/excuses.h"

#include "core/statistics.h"

namespace lockstep::live {
namespace {

constexpr int kRepeatsOfARhythm = 2;
constexpr double kTimesUsualGap = 4;
constexpr size_t kUsualGaps = 9;

// Start-up has plenty of these: it hands out weights, and takes turns at files.
bool is_common_at_start(Op op) {
  return op == Op::kBarrier || op == Op::kBroadcast || op == Op::kAllGather || op == Op::kOther;
}

}  // namespace

bool is_starting_up(const LiveRank& rank, const ProbedCall& pending) {
  const bool knows_start = std::ssize(rank.history) + std::ssize(rank.open) >= rank.positions;
  if (!knows_start || pending.step >= kRepeatsOfARhythm) return false;
  std::map<uint64_t, int> repeats;
  for (const ProbedCall& call : rank.history) {
    if (++repeats[signature_of(call)] >= kRepeatsOfARhythm && !is_common_at_start(call.op)) return false;
  }
  // A loop may consist of nothing else, but then it waits in a call that it has often made.
  return repeats[signature_of(pending)] <= kRepeatsOfARhythm;
}

Nanos own_break_before(const LiveRank& rank, const ProbedCall& pending) {
  if (rank.history.empty()) return 0ns;
  const Nanos gap =
      std::max(pending.start, pending.has(ProbedCall::kPolled) ? 0ns : pending.awaited) - rank.last_end;
  std::vector<double> usual;
  for (size_t i = rank.history.size() - 1; i > 0 && usual.size() < kUsualGaps; --i) {
    const ProbedCall& call = rank.history[i];
    if (signature_of(call) == signature_of(pending))
      usual.push_back(as_double(std::max(call.start, call.awaited) - rank.history[i - 1].end));
  }
  return gap > 0ns && (usual.empty() || as_double(gap) > kTimesUsualGap * median(usual)) ? gap : 0ns;
}

}  // namespace lockstep::live
