#pragma once

#include <mutex>

#include "live/collector/docket.h"
#include "live/collector/run_store.h"

namespace lockstep::live {

// One job with its run and its alerts. Any thread may call anything, but only one at a time each of the two
// `look`s. Times are on the collector's clock, which is passed in so that tests can set it.
class WatchedJob {
 public:
  WatchedJob(std::string run, const ProbedRank& first, const CollectorSettings& settings,
             SharedAlerts& alerts, std::vector<Alert> inherited, Nanos now);

  void admit(const ProbedRank& rank);
  // Of a rank that was admitted.
  Receipt take(Report& report, Nanos now);

  // Both do nothing unless a look is due. The second may take seconds, and lets reports in meanwhile.
  void look_for_hangs(Nanos now);
  void look_for_slowness(Nanos now);

  [[nodiscard]] JobStatus status(Nanos now) const;
  // Whether all its processes have ended, or nothing has been heard of it for very long.
  [[nodiscard]] bool is_over(Nanos now) const;
  // Withdraws its alerts.
  void close();

 private:
  void look_for_slow_links(Nanos now);

  std::string run_;
  const CollectorSettings& settings_;
  mutable std::mutex mutex_;  // guards all below
  Job job_;
  RunStore store_;
  Docket docket_;
  SlownessJudge slowness_;
  Nanos admitted_;
  bool is_closed_ = false;

  Nanos next_hang_look_{};
  int64_t waiting_before_ = 0;  // ranks, at the last look
  int64_t waiting_when_judged_ = 0;
  Nanos next_link_look_{};
  Nanos next_window_{};
  Nanos next_routine_window_{};
  int64_t calls_at_window_ = 0;
};

}  // namespace lockstep::live
