#pragma once

#include <set>

#include "probes/tuner/change.h"
#include "probes/tuner/descent.h"

// Tunes one class of calls, for any library. It runs on a group's leader, and knows neither clocks nor ranks:
// it says what the next round of calls is to use, and is told how long they took.
namespace lockstep::probes::tuner {

// Plain bytes, so that it can be sent to other ranks.
struct Round {
  uint32_t number = 0;
  uint32_t calls = 0;
  Setting holder;
  Setting challenger;  // the holder, if the round only watches for a change

  [[nodiscard]] bool explores() const { return holder != challenger; }
  // Each two calls use both, in an order that no rhythm of the job's can share.
  [[nodiscard]] bool challenges_in(uint32_t call) const;
  [[nodiscard]] const Setting& setting_of(uint32_t call) const {
    return challenges_in(call) ? challenger : holder;
  }
};

// On one search. When either is spent, the best so far goes to the final.
struct Budget {
  int64_t calls = 20'000;
  double lost_seconds = 10;  // that its calls take longer than the default's would have
  // It searches again only while all that it has lost is within one search's budget and this share of the
  // job.
  double share = 0.02;
};

struct Record {
  bool is_settled = false;
  Setting choice;
  // Of the last search's final, won or lost; all 0 if there was none.
  double default_seconds = 0;
  double gain = 0;  // the share of the default's time that the challenger saves
  double noise = 0;

  int searches = 0;
  int64_t settings_tried = 0;
  int64_t calls_spent = 0;  // in all searches
  double lost_seconds = 0;  // negative if the searches have already paid
};

class Tuner {
 public:
  explicit Tuner(Space space, Budget budget = {});

  // Rounds may be planned ahead of their timings, and some may never be timed.
  Round plan();
  // `timings` has one for each of the round's calls, with 0 seconds where it was not timed. `job_seconds` is
  // for how long the job has run.
  void take(const Round& round, std::span<const Timing> timings, double job_seconds);
  // Counts time that a search has cost outside its calls.
  void lose(double seconds) { record_.lost_seconds += seconds; }

  [[nodiscard]] const Space& space() const { return space_; }
  [[nodiscard]] const Record& record() const { return record_; }

 private:
  using Sides = std::array<std::vector<Timing>, 2>;  // the holder's calls, and the challenger's

  void begin_search();
  void charge(const Round& round, const Sides& sides);
  void advance();
  [[nodiscard]] bool is_spent() const;

  Space space_;
  Budget budget_;
  Record record_;
  uint32_t rounds_ = 0;
  std::set<Setting> tried_;

  // Of the search under way, or the last.
  Record before_;             // the totals at its start
  uint32_t first_round_ = 0;  // of the duel or the watch
  Outcomes outcomes_;
  std::optional<Duel> duel_;
  std::vector<double> default_seconds_;  // of its first calls
  ChangeWatch watch_;
};

}  // namespace lockstep::probes::tuner
