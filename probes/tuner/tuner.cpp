#include "probes/tuner/tuner.h"

#include <algorithm>
#include <cmath>

namespace lockstep::probes::tuner {
namespace {

constexpr uint32_t kCallsWatched = 8;
// Far more than one needs, unless its calls go untimed. The challenger then loses.
constexpr uint32_t kMostRoundsOfADuel = 64;
constexpr size_t kDefaultsRemembered = 15;
// If the default's time moves by this factor during a search, its first duels were held on another network.
constexpr double kChangeInSearch = 2;

}  // namespace

bool Round::challenges_in(uint32_t call) const {
  const uint64_t mixed = ((uint64_t{number} << 32) + (call / 2) + 1) * 0x9e37'79b9'7f4a'7c15;
  return explores() && (((mixed ^ (mixed >> 29)) * 0xbf58'476d'1ce4'e5b9) >> 63) != call % 2;
}

Tuner::Tuner(Space space, Budget budget) : space_(std::move(space)), budget_(budget) { begin_search(); }

Round Tuner::plan() {
  if (!duel_) return {rounds_++, kCallsWatched, record_.choice, record_.choice};
  return {rounds_++, 2 * duel_->pairs_wanted(), duel_->pairing().holder, duel_->pairing().challenger};
}

void Tuner::take(const Round& round, std::span<const Timing> timings, double job_seconds) {
  Sides sides;
  for (uint32_t call = 0; call < timings.size(); ++call)
    sides[round.challenges_in(call) ? 1 : 0].push_back(timings[call]);
  if (round.explores()) charge(round, sides);
  const bool is_current = round.number >= first_round_;
  if (!duel_) {
    const bool can_afford = record_.lost_seconds <= budget_.lost_seconds + (budget_.share * job_seconds);
    if (is_current && watch_.add(timings) && can_afford) begin_search();
    return;
  }
  if (!is_current) return;

  duel_->add(sides[0], sides[1]);
  if (const std::optional<Outcome> outcome = duel_->outcome()) {
    outcomes_[duel_->pairing()] = *outcome;
    advance();
  } else if (is_spent() && duel_->pairing().care != Care::kFinal) {
    advance();
  } else if (rounds_ - first_round_ > kMostRoundsOfADuel) {
    outcomes_[duel_->pairing()] = {};
    advance();
  }
}

void Tuner::charge(const Round& round, const Sides& sides) {
  if (std::ranges::any_of(sides[1], [](const Timing& timing) { return timing.seconds > 0; }))
    tried_.insert(round.challenger);
  record_.settings_tried = std::ssize(tried_);
  record_.calls_spent += round.calls;
  for (const Timing& timing : sides[0]) {
    if (round.holder.is_default && timing.seconds > 0 && default_seconds_.size() < kDefaultsRemembered)
      default_seconds_.push_back(timing.seconds);
  }
  if (default_seconds_.empty()) return;
  // Good settings pay for bad ones. The median keeps out stalls, which any setting would have had.
  const double usual = median(default_seconds_);
  for (const std::vector<Timing>& side : sides) {
    std::vector<double> times;
    times.reserve(side.size());
    for (const Timing& timing : side) times.push_back(timing.seconds > 0 ? timing.seconds : usual);
    if (!times.empty()) record_.lost_seconds += (median(times) - usual) * static_cast<double>(times.size());
  }
}

bool Tuner::is_spent() const {
  return record_.calls_spent - before_.calls_spent >= budget_.calls ||
         record_.lost_seconds - before_.lost_seconds >= budget_.lost_seconds;
}

void Tuner::begin_search() {
  ++record_.searches;
  record_.is_settled = false;
  before_ = record_;
  outcomes_.clear();
  default_seconds_.clear();
  advance();
}

void Tuner::advance() {
  const Progress progress = search(space_, outcomes_, is_spent());
  first_round_ = rounds_;
  duel_.reset();
  if (progress.next) {
    duel_.emplace(*progress.next);
    return;
  }
  const Outcome final = progress.final.value_or(Outcome());
  record_.is_settled = true;
  record_.choice = progress.best;
  record_.default_seconds = final.holder_seconds;
  record_.gain = -std::expm1(final.log_ratio);
  record_.noise = final.noise * std::exp(final.log_ratio);

  const bool has_changed =
      final.holder_seconds > 0 && !default_seconds_.empty() &&
      std::abs(std::log(final.holder_seconds / median(default_seconds_))) > std::log(kChangeInSearch);
  watch_ = ChangeWatch(has_changed);
}

}  // namespace lockstep::probes::tuner
