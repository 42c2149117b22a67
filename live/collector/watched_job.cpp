#include "live/collector/watched_job.h"

#include <utility>

#include "core/text.h"
#include "live/collector/window.h"

namespace lockstep::live {
namespace {

constexpr Nanos kBetweenHangLooks = 200ms;
constexpr Nanos kBetweenLinkLooks = 100ms;
// Where no rank's share of work stands out, only a slow group can be found, and those take longer anyway.
constexpr Nanos kBetweenRoutineWindows = 1s;
// Each kind of look waits for this many times as long as it took, so that a large job cannot fill a core.
constexpr int kRestAfterLook = 4;
constexpr int kRestAfterRoutineWindow = 20;
constexpr Nanos kLateReport = 2s;
constexpr Nanos kLongestAbsence = 15min;

Nanos timed(const CollectorSettings& settings, auto work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return settings.rests_after_looks ? std::chrono::steady_clock::now() - start : 0ns;
}

}  // namespace

WatchedJob::WatchedJob(std::string run, const ProbedRank& first, const CollectorSettings& settings,
                       SharedAlerts& alerts, std::vector<Alert> inherited, Nanos now)
    : run_(std::move(run)),
      settings_(settings),
      job_(first.world_size),
      store_(settings.folder / "runs" / run_, settings.kept_bytes),
      docket_(run_, valid_utf8(first.job), alerts, std::move(inherited), now),
      admitted_(now) {}

void WatchedJob::admit(const ProbedRank& rank) {
  const std::scoped_lock lock(mutex_);
  if (!job_.knows(rank)) job_.admit(rank, store_.admit(rank));
}

Receipt WatchedJob::take(Report& report, Nanos now) {
  const std::scoped_lock lock(mutex_);
  if (!job_.knows(report.rank)) return {report.rank.ring, report.first_row + report.ended.size()};
  job_.take(report, now);
  return {report.rank.ring, store_.add(job_.ranks().at(report.rank.rank), report.ended, now)};
}

void WatchedJob::look_for_hangs(Nanos now) {
  std::unique_lock lock(mutex_);
  if (is_closed_) return;
  look_for_slow_links(now);
  if (now < next_hang_look_) return;
  Hangs hangs;
  bool is_new = false;
  const Nanos cost = timed(settings_, [&] {
    // Twice in a row, since a job that was frozen whole seems to have waited until its ranks have run again.
    const int64_t waiting = count_long_waits(job_, settings_.hang_after);
    if (std::exchange(waiting_before_, waiting) == 0 || waiting == 0) return;
    if (std::exchange(waiting_when_judged_, waiting) == waiting && docket_.has_hang()) return;
    hangs = find_hangs(job_, settings_, docket_.has_slow_link());
    is_new = docket_.raise_hangs(hangs.findings, job_);
  });
  next_hang_look_ = now + std::max(kBetweenHangLooks, (1 + kRestAfterLook) * cost);
  const bool is_over = docket_.review_hangs(job_, settings_.hang_after);
  lock.unlock();
  if (is_new) store_.keep_hang(hangs.records);
  if (is_over) store_.forget_hang();
}

void WatchedJob::look_for_slow_links(Nanos now) {
  if (now < next_link_look_ || docket_.has_hang()) return;
  const Nanos cost = timed(
      settings_, [&] { docket_.take_slow_links(job_.vitals().find_slow_links(job_.roster(), now), now); });
  next_link_look_ = now + std::max(kBetweenLinkLooks, (1 + kRestAfterRoutineWindow) * cost);
}

void WatchedJob::look_for_slowness(Nanos now) {
  std::unique_lock lock(mutex_);
  if (now < next_window_ || job_.calls() == calls_at_window_) return;
  if (now < next_routine_window_ && !(docket_.slow_ranks().empty() && may_have_slow_rank(job_))) return;
  calls_at_window_ = job_.calls();
  RunResult result;
  const Nanos cost = timed(settings_, [&] {
    Window window = cut_window(job_);
    lock.unlock();
    result = diagnose_window(std::move(window));
  });
  lock.lock();
  if (is_closed_) return;
  docket_.take_ruling(slowness_.judge(result, job_, docket_.slow_ranks(), now), now);
  docket_.review_links(now);
  next_window_ = now + ((1 + kRestAfterLook) * cost);
  next_routine_window_ = now + std::max(kBetweenRoutineWindows, (1 + kRestAfterRoutineWindow) * cost);
}

JobStatus WatchedJob::status(Nanos now) const {
  const std::scoped_lock lock(mutex_);
  JobStatus status{.job = run_, .world_size = job_.roster().world_size, .calls = job_.calls()};
  for (const auto& [number, rank] : job_.ranks()) {
    if (now - rank.heard < kLateReport) ++status.ranks_heard;
    status.dropped_calls += rank.dropped;
    status.longest_wait = std::max(status.longest_wait, rank.waited());
  }
  return status;
}

bool WatchedJob::is_over(Nanos now) const {
  const std::scoped_lock lock(mutex_);
  const auto is_gone = [](const auto& entry) { return entry.second.state == ProcessState::kGone; };
  const Nanos silence = now - std::max(admitted_, job_.last_heard());
  const bool knows_all = job_.roster().size() == job_.roster().world_size;
  return silence >= kLongestAbsence ||
         ((knows_all || silence >= kLateReport) && std::ranges::all_of(job_.ranks(), is_gone));
}

void WatchedJob::close() {
  const std::scoped_lock lock(mutex_);
  if (docket_.review_hangs(job_, settings_.hang_after)) store_.forget_hang();
  docket_.close();
  is_closed_ = true;
}

}  // namespace lockstep::live
