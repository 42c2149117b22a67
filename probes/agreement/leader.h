#pragma once

#include <map>
#include <variant>

#include "probes/agreement/member.h"

namespace lockstep::probes::agreement {

// Which member's time stands for a call's. Members' clocks cannot be compared, only their durations.
enum class Measure : uint8_t {
  // Where all end together, the last to arrive has waited for nobody.
  kShortest,
  // Where some may leave early, the shortest says nothing. Waiting stays in, and burdens both settings alike.
  kLongest,
};

// Offers the plans of one class of calls, and erases the registers that all have passed. No member depends on
// it: once it stops, they keep the last settled choice.
class Leader {
 public:
  struct Terms {
    int members = 0;
    Measure measure = Measure::kShortest;
    double epoch_seconds = 0;  // at least, during a search; a hundred times that when settled
  };
  // A tuner, or a setting to be kept for good.
  using Source = std::variant<tuner::Tuner, tuner::Setting>;

  Leader(Board& board, const Terms& terms, Source source)
      : board_(board), terms_(terms), source_(std::move(source)) {}

  // After each turn of its own process's member. Returns whether the tuner has been given timings.
  bool lead(const Member& member, const Turn& turn, double job_seconds);

  // Null if there is none.
  [[nodiscard]] const tuner::Tuner* tuner() const { return std::get_if<tuner::Tuner>(&source_); }

 private:
  void note_fate_of_offer(const Member& member, Epoch epoch);
  [[nodiscard]] std::vector<Letter> letters_from_all();
  bool take_timings(std::span<const Letter> letters, double job_seconds);
  Plan next_plan(double calls_a_second);

  static constexpr uint64_t kFewestCalls = 8;

  Board& board_;
  Terms terms_;
  Source source_;
  Epoch offered_ = 0;
  bool offer_is_tuners_ = false;
  std::map<Epoch, tuner::Round> awaited_;  // the tuner's rounds that have begun
  Epoch oldest_register_ = 1;
  uint64_t least_calls_ = kFewestCalls;  // of an epoch; grows while members run ahead of the offers
  uint64_t calls_ = 0;                   // since the last offer
  double offered_at_seconds_ = 0;
};

}  // namespace lockstep::probes::agreement
