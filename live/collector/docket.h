#pragma once

#include <functional>
#include <mutex>

#include "live/alert.h"
#include "live/collector/hangs.h"
#include "live/collector/slowness.h"

// One job's standing alerts: each fault is raised once, and withdrawn once it is over.
namespace lockstep::live {

// Lets several threads use one sink.
class SharedAlerts {
 public:
  explicit SharedAlerts(AlertSink& sink) : sink_(sink) {}
  void with(auto use) {
    const std::scoped_lock lock(mutex_);
    use(sink_);
  }

 private:
  std::mutex mutex_;
  AlertSink& sink_;
};

// Times are on the collector's clock.
class Docket {
 public:
  // `inherited` are this job's from an earlier collector.
  Docket(std::string run, std::string job_id, SharedAlerts& alerts, std::vector<Alert> inherited, Nanos now);

  // Returns whether any was new.
  bool raise_hangs(std::span<const Finding> findings, const Job& job);
  // Withdraws the hangs whose ranks have gone on. Returns whether that was the last.
  bool review_hangs(const Job& job, Nanos hang_after);

  void take_ruling(const SlownessJudge::Ruling& ruling, Nanos now);
  void take_slow_links(std::span<const Finding> findings, Nanos now);
  // Withdraws the links that have not been found slow for a while, in which the job has moved.
  void review_links(Nanos now);
  void close();

  [[nodiscard]] bool has_hang() const;
  [[nodiscard]] bool has_slow_link() const;
  [[nodiscard]] RankSet slow_ranks() const;

 private:
  struct Entry {
    Alert alert;
    Nanos confirmed{};                       // last
    std::map<TraceRank, int64_t> positions;  // of a hang: how far its ranks had come
  };

  Entry& raise(const Finding& finding, Nanos now);
  void withdraw_if(Withdrawal reason, const std::function<bool(Entry&)>& is_over);

  std::string run_, job_id_;
  SharedAlerts& alerts_;
  std::vector<Entry> standing_;
};

}  // namespace lockstep::live
