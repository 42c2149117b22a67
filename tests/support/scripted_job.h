#pragma once

#include <functional>

#include "core/file.h"
#include "live/collector/watched_job.h"

// A job that a test plays to the collector's logic, on a clock of its own.
namespace lockstep::live {

struct AlertLog final : AlertSink {
  [[nodiscard]] std::vector<Alert> left_standing() const override { return {}; }
  void raise(const Alert& alert) override;
  void withdraw(const Alert& alert, Withdrawal reason) override;
  void show(std::vector<JobStatus> /*jobs*/) override {}

  std::vector<Alert> raised;
  std::vector<std::string> lines;  // "hang not_entered 2", "recovered 2"
};

class ScriptedJob {
 public:
  static constexpr Nanos kHangAfter = 3s;

  struct Rank {
    Report report;  // the next
    int64_t positions = 0;
    bool is_heard = true;
    bool drops = false;
    int64_t dropped_before_last = 0;
  };

  explicit ScriptedJob(int32_t count);

  // In the group of all ranks.
  ProbedCall& enter(int rank, Op op = Op::kAllReduce, int32_t peer = -1);
  void end(int rank);
  // With a heartbeat, and the looks that follow it, whenever one is due.
  void pass(Nanos time);
  // Each rank works for `work(rank)` and enters the call, which ends once all have.
  void step(const std::function<Nanos(int)>& work, Op op = Op::kAllReduce);
  void steps(int count, Nanos work = 20ms);
  // All but `absent` enter an all-reduce.
  void leave_waiting_for(int absent);
  // As after a kill: what was not yet stored is sent again.
  void restart_collector();

  TemporaryDirectory folder;
  CollectorSettings settings{.folder = folder.path(),
                             .hang_after = kHangAfter,
                             .grace = 10 * kHangAfter,
                             .rests_after_looks = false};
  AlertLog alerts;
  std::vector<Rank> ranks;
  Nanos now = 1'800'000'000s;

 private:
  void beat();

  SharedAlerts shared_{alerts};
  std::optional<WatchedJob> job_;
  Nanos next_beat_ = now;
};

}  // namespace lockstep::live
