#include "probes/agreement/leader.h"

#include <algorithm>

namespace lockstep::probes::agreement {
namespace {

constexpr uint64_t kMostCallsAhead = 4096;
constexpr double kMostCalls = 1 << 20;
constexpr uint64_t kMostTimedCalls = 32;
constexpr double kSettledStretch = 100;
// With more, it would explore blindly.
constexpr size_t kMostAwaitedRounds = 3;

// No time, unless all members have timed the same call.
tuner::Timing timing_of(std::span<const Letter> letters, Epoch epoch, uint32_t call, Measure measure) {
  const Sample* chosen = nullptr;
  for (const Letter& letter : letters) {
    const auto sample = std::ranges::find_if(
        letter.samples, [&](const Sample& other) { return other.epoch == epoch && other.call == call; });
    if (sample == letter.samples.end()) return {};
    if (chosen == nullptr) chosen = &*sample;
    if (sample->sequence != chosen->sequence) return {};
    if ((sample->timing.seconds < chosen->timing.seconds) == (measure == Measure::kShortest))
      chosen = &*sample;
  }
  return chosen == nullptr ? tuner::Timing() : chosen->timing;
}

}  // namespace

bool Leader::lead(const Member& member, const Turn& turn, double job_seconds) {
  ++calls_;
  if (turn.call == 0) note_fate_of_offer(member, turn.epoch);
  // Half-way, the last epoch's timings have come, and the next epoch is still some way off.
  if (turn.call != member.plan().calls / 2) return false;
  const std::vector<Letter> letters = letters_from_all();
  if (letters.empty()) return false;

  const bool has_learned = take_timings(letters, job_seconds);
  const double calls_a_second =
      static_cast<double>(calls_) / std::max(job_seconds - offered_at_seconds_, 1e-6);
  calls_ = 0;
  offered_at_seconds_ = job_seconds;
  offered_ = turn.epoch + 1;
  board_.offer(offered_, next_plan(calls_a_second));

  const Epoch passed = std::ranges::min_element(letters, {}, &Letter::reached)->reached;
  for (; oldest_register_ <= std::min(passed, turn.epoch); ++oldest_register_) board_.erase(oldest_register_);
  return has_learned;
}

void Leader::note_fate_of_offer(const Member& member, Epoch epoch) {
  if (epoch != offered_ || epoch == 0) return;
  if (!member.has_leaders_plan()) {
    least_calls_ = std::min(2 * least_calls_, kMostCallsAhead);
    return;
  }
  least_calls_ = std::max(least_calls_ - (least_calls_ / 8), kFewestCalls);
  if (offer_is_tuners_) awaited_[epoch] = member.plan().round;
}

std::vector<Letter> Leader::letters_from_all() {
  std::vector<Letter> letters;
  for (int member = 0; member < terms_.members; ++member) {
    std::optional<Letter> letter = board_.letter_from(member);
    if (!letter) return {};
    letters.push_back(std::move(*letter));
  }
  return letters;
}

bool Leader::take_timings(std::span<const Letter> letters, double job_seconds) {
  const Epoch timed_until = std::ranges::min_element(letters, {}, &Letter::timed_until)->timed_until;
  const size_t before = awaited_.size();
  for (; !awaited_.empty() && awaited_.begin()->first < timed_until; awaited_.erase(awaited_.begin())) {
    const auto& [epoch, round] = *awaited_.begin();
    std::vector<tuner::Timing> timings(round.calls);
    for (uint32_t call = 0; call < round.calls; ++call)
      timings[call] = timing_of(letters, epoch, call, terms_.measure);
    std::get<tuner::Tuner>(source_).take(round, timings, job_seconds);
  }
  return awaited_.size() < before;
}

Plan Leader::next_plan(double calls_a_second) {
  auto* tuner = std::get_if<tuner::Tuner>(&source_);
  if (tuner == nullptr) return {.calls = kForEver, .rest = std::get<tuner::Setting>(source_)};

  const tuner::Record& record = tuner->record();
  const double seconds = terms_.epoch_seconds * (record.is_settled ? kSettledStretch : 1);
  const uint64_t calls = std::max({least_calls_, record.is_settled ? 2 * kMostTimedCalls : 0,
                                   static_cast<uint64_t>(std::min(seconds * calls_a_second, kMostCalls))});
  offer_is_tuners_ = awaited_.size() < kMostAwaitedRounds;
  // Two calls are still timed, which will show when the awaited rounds are over.
  if (!offer_is_tuners_) return {calls, {0, 2, record.choice, record.choice}, record.choice};
  tuner::Round round = tuner->plan();
  round.calls = std::max(round.calls, static_cast<uint32_t>(std::min(calls, kMostTimedCalls) / 2 * 2));
  return {std::max<uint64_t>(calls, round.calls), round, record.choice};
}

}  // namespace lockstep::probes::agreement
