#include "probes/agreement/member.h"

#include <algorithm>

namespace lockstep::probes::agreement {
namespace {

constexpr uint64_t kFirstCalls = 8;
// Each is twice as long as the last. After so many the leader is taken for dead, and the board is left alone.
constexpr int kMostEmptyEpochs = 14;

}  // namespace

Member::Member(Board& board) : board_(board) {
  letter_.samples.reserve(Letter::kMostSamples);
  is_seated_ = board.take_seat();
  plan_.calls = is_seated_ ? kFirstCalls : kForEver;
}

std::optional<Turn> Member::next_turn() {
  if (call_ == plan_.calls) {
    const std::optional<Register> next = board_.close(letter_.reached + 1);
    if (!next) return std::nullopt;
    enter(*next);
  }
  if (has_news_ && plan_.calls != kForEver) {
    has_seen_leader_ = has_seen_leader_ || board_.leader_is_seated();
    if (has_seen_leader_) board_.post(letter_);
    has_news_ = false;
  }
  const uint64_t call = call_++;
  const bool is_timed = call < plan_.round.calls;
  return Turn{letter_.reached, call,
              is_timed ? plan_.round.setting_of(static_cast<uint32_t>(call)) : plan_.rest, is_timed};
}

void Member::enter(const Register& next) {
  ++letter_.reached;
  timed_before_ = plan_.round.calls;
  call_ = 0;
  has_news_ = true;
  if (next) {
    plan_ = *next;
    empty_epochs_ = 0;
    return;
  }
  ++empty_epochs_;
  plan_ = {.calls = empty_epochs_ < kMostEmptyEpochs ? kFirstCalls << empty_epochs_ : kForEver,
           .rest = plan_.rest};
}

void Member::record(const Sample& sample) {
  if (letter_.samples.size() == Letter::kMostSamples) letter_.samples.erase(letter_.samples.begin());
  letter_.samples.push_back(sample);
  const Epoch age = letter_.reached - sample.epoch;
  const bool ends_round = age <= 1 && sample.call + 1 == (age == 0 ? plan_.round.calls : timed_before_);
  const Epoch timed_until = sample.epoch + (ends_round ? 1 : 0);
  has_news_ = has_news_ || timed_until > letter_.timed_until;
  letter_.timed_until = std::max(letter_.timed_until, timed_until);
}

}  // namespace lockstep::probes::agreement
