#pragma once

#include <memory>
#include <vector>

#include "core/results.h"
#include "core/roster.h"
#include "live/counters/sample.h"

namespace lockstep::live {

// The recent samples of one job's ranks, in bounded memory, and what they add to the timings of its calls.
// Instants are on the collector's steady clock. For one thread at a time.
class Vitals {
 public:
  Vitals();
  ~Vitals();

  // `in_calls` is the time that the rank has spent waiting in calls that have ended, from any start.
  void add(TraceRank rank, Nanos now, const Sample& sample, Nanos in_calls);

  // Adds the counters of the finding's ranks over the last `span` to its evidence, and corrects its layer,
  // cause and next step where they show more than the timings did.
  void explain(Finding& finding, Nanos span) const;

  // The share of the last `span` in which the rank was ready to run, and had no core.
  [[nodiscard]] double starved_share(TraceRank rank, Nanos span) const;
  // Whether the rank has been writing files in the last `span`, as it would a checkpoint.
  [[nodiscard]] bool is_writing(TraceRank rank, Nanos span) const;

  // Ranks whose link holds the job back now. The timings of one group cannot locate a link, nor notice one
  // that was slow from the start. Takes time linear in the ranks.
  [[nodiscard]] std::vector<Finding> find_slow_links(const Roster& roster, Nanos now) const;

 private:
  struct Histories;
  std::unique_ptr<Histories> histories_;
};

}  // namespace lockstep::live
