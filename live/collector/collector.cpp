#include "live/collector/collector.h"

#include <fmt/core.h>

#include <mutex>
#include <thread>

#include "core/algorithms.h"
#include "core/file.h"
#include "live/clock.h"
#include "live/collector/watched_job.h"
#include "live/warn.h"

namespace lockstep::live {
namespace {

namespace fs = std::filesystem;

constexpr Nanos kBetweenStatuses = 500ms;
// For the job of an alert that an earlier collector left standing to report again.
constexpr Nanos kTimeToReappear = 1min;

File take_folder(const fs::path& folder) try {
  fs::create_directories(folder / "runs");
  File lock = File::create(folder / ".collector.lock");
  if (!lock.try_lock())
    throw Error(
        fmt::format("another collector writes to {}. Stop it, or give another --out.", folder.string()));
  return lock;
} catch (const std::system_error& error) {
  throw Error(
      fmt::format("cannot write to {}: {}. Give another --out.", folder.string(), error.code().message()));
}

// Runs `work` every so often until it is destroyed.
std::jthread repeat(Nanos pause, std::function<void()> work) {
  return std::jthread([pause, work = std::move(work)](const std::stop_token& stop) {
    while (sleep_until(steady_time() + pause, stop)) work();
  });
}

}  // namespace

class Collector::Workings {
 public:
  Workings(CollectorSettings settings, AlertSink& alerts)
      : settings_(std::move(settings)),
        folder_lock_(take_folder(settings_.folder)),
        alerts_(alerts),
        inherited_(alerts.left_standing()),
        // On two threads, so that the window of a large job does not delay the news of a hang.
        slowness_(repeat(kHeartbeat / 2, [this] { look_at_all(&WatchedJob::look_for_slowness); })),
        hangs_(repeat(kHeartbeat, [this] {
          look_at_all(&WatchedJob::look_for_hangs);
          if (steady_time() >= next_status_) take_stock();
        })) {}

  Workings(const Workings&) = delete;
  Workings& operator=(const Workings&) = delete;
  ~Workings() {
    slowness_ = {};
    hangs_ = {};
    take_stock();
  }

  Receipt take(Report& report) { return job_of(report.rank)->take(report, steady_time()); }

 private:
  std::shared_ptr<WatchedJob> job_of(const ProbedRank& rank) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<WatchedJob>& job = by_ring_[rank.ring];
    if (job != nullptr) return job;
    const std::string run = name_run_of(settings_.folder / "runs", rank);
    std::shared_ptr<WatchedJob>& named = jobs_[run];
    if (named == nullptr) {
      const auto own =
          std::ranges::stable_partition(inherited_, [&](const Alert& alert) { return alert.job != run; });
      named = std::make_shared<WatchedJob>(run, rank, settings_, alerts_, std::vector(own.begin(), own.end()),
                                           steady_time());
      inherited_.erase(own.begin(), own.end());
    }
    named->admit(rank);
    return job = named;
  }

  std::map<std::string, std::shared_ptr<WatchedJob>> jobs() {
    const std::scoped_lock lock(mutex_);
    return jobs_;
  }

  void look_at_all(void (WatchedJob::*look)(Nanos)) {
    for (const auto& [run, job] : jobs()) {
      try {
        ((*job).*look)(steady_time());
      } catch (const std::exception& error) {  // one job must not end the watch over the others
        if (!has_failed_.exchange(true)) warn(fmt::format("cannot judge {}: {}", run, error.what()));
      }
    }
  }

  // Shows the jobs that run, and lets go of those that are over.
  void take_stock() {
    const Nanos now = steady_time();
    next_status_ = now + kBetweenStatuses;
    std::vector<JobStatus> statuses;
    for (const auto& [run, job] : jobs()) {
      if (!job->is_over(now)) {
        statuses.push_back(job->status(now));
        continue;
      }
      job->close();
      const std::scoped_lock lock(mutex_);
      std::erase_if(by_ring_, [over = job.get()](const auto& entry) { return entry.second.get() == over; });
      jobs_.erase(run);
    }
    std::vector<Alert> orphans;
    if (const std::scoped_lock lock(mutex_); now - started_ >= kTimeToReappear) orphans.swap(inherited_);
    alerts_.with([&](AlertSink& sink) {
      for (const Alert& alert : orphans) sink.withdraw(alert, Withdrawal::kJobEnded);
      sink.show(std::move(statuses));
    });
  }

  const CollectorSettings settings_;
  const File folder_lock_;
  const Nanos started_ = steady_time();
  SharedAlerts alerts_;

  std::mutex mutex_;  // guards the next three; taken before a job's own
  std::map<std::string, std::shared_ptr<WatchedJob>> jobs_;
  std::map<RingId, std::shared_ptr<WatchedJob>> by_ring_;
  std::vector<Alert> inherited_;

  std::atomic<bool> has_failed_ = false;
  Nanos next_status_{};
  std::jthread slowness_, hangs_;
};

Collector::Collector(const CollectorSettings& settings, AlertSink& alerts)
    : workings_(std::make_unique<Workings>(settings, alerts)) {}

Collector::~Collector() = default;

std::vector<Receipt> Collector::take(Batch batch) {
  std::vector<Receipt> receipts;
  receipts.reserve(batch.size());
  for (Report& report : batch) receipts.push_back(workings_->take(report));
  return receipts;
}

}  // namespace lockstep::live
