#include "tests/support/scripted_job.h"

#include <fmt/core.h>

#include "core/algorithms.h"

namespace lockstep::live {

void AlertLog::raise(const Alert& alert) {
  const Finding& finding = raised.emplace_back(alert).finding;
  lines.push_back(
      fmt::format("{} {} {}", name_of(finding.kind), name_of(finding.cause), finding.ranks.to_string()));
}

void AlertLog::withdraw(const Alert& alert, Withdrawal reason) {
  lines.push_back(fmt::format("{} {}", name_of(reason), alert.finding.ranks.to_string()));
}

ScriptedJob::ScriptedJob(int32_t count) : ranks(count) {
  for (int32_t rank = 0; rank < count; ++rank) {
    ranks[rank].report = {.rank = {RingId(hash_combine(1, rank)), "7", "a", fmt::format("node{}", rank),
                                   TraceRank(rank), count},
                          .groups = {{.id = 1, .name = "0", .size = count, .place = rank}},
                          .sample = {.state = ProcessState::kRunning}};
  }
  restart_collector();
}

void ScriptedJob::restart_collector() {
  job_.reset();
  job_.emplace("run", ranks.front().report.rank, settings, shared_, alerts.raised, now);
  for (const Rank& rank : ranks) job_->admit(rank.report.rank);
}

ProbedCall& ScriptedJob::enter(int rank, Op op, int32_t peer) {
  Report& report = ranks[rank].report;
  return report.open.emplace_back(
      ProbedCall{.position = ranks[rank].positions++,
                 .sequence = is_point_to_point(op) ? 0 : ++report.groups[0].entered,
                 .start = now,
                 .awaited = now,
                 .size = ByteCount(4096),
                 .peer = peer,
                 .op = op,
                 .type = ElementType::kFloat32});
}

void ScriptedJob::end(int rank) {
  Report& report = ranks[rank].report;
  ProbedCall call = report.open.back();
  report.open.pop_back();
  call.end = now;
  if (ranks[rank].drops) {
    ++report.dropped;
    return;
  }
  if (report.dropped > ranks[rank].dropped_before_last) call.flags |= ProbedCall::kAfterGap;
  ranks[rank].dropped_before_last = report.dropped;
  report.ended.push_back(call);
}

void ScriptedJob::pass(Nanos time) {
  const Nanos until = now + time;
  for (; next_beat_ <= until; next_beat_ += kHeartbeat) {
    now = next_beat_;
    beat();
  }
  now = until;
}

void ScriptedJob::beat() {
  for (Rank& rank : ranks) {
    if (!rank.is_heard) continue;
    Report& queued = rank.report;
    Report sent = queued;
    sent.taken = now;
    const uint64_t stored = job_->take(sent, now).stored_rows;
    queued.ended.erase(queued.ended.begin(),
                       queued.ended.begin() + static_cast<ptrdiff_t>(stored - queued.first_row));
    queued.first_row = stored;
  }
  job_->look_for_hangs(now);
  job_->look_for_slowness(now);
}

void ScriptedJob::step(const std::function<Nanos(int)>& work, Op op) {
  std::vector<std::pair<Nanos, int>> arrivals;
  arrivals.reserve(ranks.size());
  for (int rank = 0; rank < std::ssize(ranks); ++rank) arrivals.emplace_back(now + work(rank), rank);
  std::ranges::sort(arrivals);
  for (const auto& [time, rank] : arrivals) {
    pass(time - now);
    enter(rank, op);
  }
  pass(100us);
  for (const auto& [time, rank] : arrivals) end(rank);
}

void ScriptedJob::steps(int count, Nanos work) {
  for (int i = 0; i < count; ++i) step([work](int /*rank*/) { return work; });
}

void ScriptedJob::leave_waiting_for(int absent) {
  pass(20ms);
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    if (rank != absent) enter(rank);
  }
}

}  // namespace lockstep::live
