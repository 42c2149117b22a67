#pragma once

#include "core/results.h"
#include "live/collector/job.h"

// Which of a window's findings are worth an alert.
//
// The batch diagnosis is made to be asked once. Asked many times a second, it would sooner or later take a
// spell of noise for a fault. So an alert needs more: a rank that is far behind now, in ten steps, or a
// finding that comes back for a long time.
namespace lockstep::live {

// Whether some rank works for a clearly larger share of its time than most. Cheap enough for every heartbeat.
bool may_have_slow_rank(const Job& job);

class SlownessJudge {
 public:
  struct Ruling {
    std::vector<Finding> confirmed;
    RankSet back_in_step;  // of the `accused`
  };

  // `accused` are the ranks whose own work an alert stands for. `now` is on the collector's clock.
  Ruling judge(const RunResult& window, const Job& job, const RankSet& accused, Nanos now);

 private:
  // For how long a finding has kept coming back.
  Nanos note(Cause cause, const RankSet& ranks, Nanos now);

  std::map<std::pair<Cause, RankSet>, Interval> spells_;
  Nanos last_judged_{};
};

}  // namespace lockstep::live
