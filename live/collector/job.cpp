#include "live/collector/job.h"

#include <fmt/core.h>

#include <utility>

#include "core/algorithms.h"
#include "core/text.h"
#include "live/collector/window.h"
#include "live/warn.h"
#include "stages/parse/probed_trace.h"

namespace lockstep::live {
namespace {

// The ranks of a job share this many calls of history, within the two bounds for each. A rank whose steps
// need more gets more, up to the last.
constexpr size_t kSharedHistory = size_t{1} << 18;
constexpr size_t kFewestKept = 256;
constexpr size_t kUsuallyKept = 8192;
constexpr size_t kMostKept = 65536;

constexpr Nanos kLongestSilence = 1s;
constexpr double kFadingSteps = 8;

void list_members(JobGroup& shared) {
  const std::vector<TraceRank> ranks =
      project(shared.by_place, [](const auto& entry) { return entry.second; });
  shared.group.members = RankSet(ranks);
  if (std::ranges::is_sorted(ranks)) return;
  const std::vector<TraceRank> sorted = shared.group.members.to_vector();
  shared.sorted_places = project(ranks, [&](TraceRank rank) {
    return static_cast<int32_t>(std::ranges::lower_bound(sorted, rank) - sorted.begin());
  });
}

void account_for(LiveRank& rank, const ProbedCall& call) {
  const bool follows_last = rank.last_end > 0ns && !call.has(ProbedCall::kAfterGap);
  const Nanos since = follows_last ? std::min(rank.last_end, call.end) : call.start;
  const Nanos blocked = call.awaited == 0ns ? 0ns : call.end - std::clamp(call.awaited, since, call.end);
  rank.in_calls += blocked;
  rank.last_end = std::max(rank.last_end, call.end);

  const double kept = 1 - (1 / (kFadingSteps * static_cast<double>(rank.calls_per_step)));
  rank.recent_work = (kept * rank.recent_work) + as_double(call.end - since - blocked);
  rank.recent_time = (kept * rank.recent_time) + as_double(call.end - since);
}

// An agent sends again what it has no receipt for, and one that was away may have lost rows.
void keep_new_rows(LiveRank& rank, Report& report) {
  std::vector<ProbedCall>& calls = report.ended;
  const uint64_t end = report.first_row + calls.size();
  if (report.first_row > rank.rows && !calls.empty()) calls.front().flags |= ProbedCall::kAfterGap;
  const uint64_t known = std::clamp(rank.rows, report.first_row, end) - report.first_row;
  calls.erase(calls.begin(), calls.begin() + static_cast<ptrdiff_t>(known));
  if (!calls.empty()) rank.rows = end;
}

}  // namespace

Nanos LiveRank::waited_for(const ProbedCall& call) const {
  if (call.awaited == 0ns || call.has(ProbedCall::kQueued) || closed || is_frozen()) return 0ns;
  return std::min(still_for(), taken - call.awaited);
}

Nanos LiveRank::waited() const {
  Nanos longest{};
  for (const ProbedCall& call : open) longest = std::max(longest, waited_for(call));
  return longest;
}

const Membership* LiveRank::membership_in(const JobGroup& group) const {
  const auto found = std::ranges::find(groups, &group, [](const auto& entry) { return entry.second.shared; });
  return found == groups.end() ? nullptr : &found->second;
}

bool Job::knows(const ProbedRank& rank) const {
  const auto found = ranks_.find(rank.rank);
  return found != ranks_.end() && found->second.identity.ring == rank.ring;
}

void Job::admit(const ProbedRank& rank, uint64_t rows) {
  ranks_[rank.rank] = {.identity = rank, .rows = rows, .has_all_calls = rows == 0};
  roster_.hosts[rank.rank] = valid_utf8(rank.host);
}

bool Job::is_heard(const LiveRank& rank) const {
  return rank.state == ProcessState::kGone ||
         last_heard_ - rank.heard < kLongestSilence + heartbeat_for(roster_.world_size);
}

size_t Job::least_history() const {
  return std::clamp(kSharedHistory / roster_.world_size, kFewestKept, kUsuallyKept);
}

void Job::take(Report& report, Nanos now) {
  LiveRank& rank = ranks_.at(report.rank.rank);
  for (const ProbedGroup& group : report.groups) join(rank, group);
  keep_new_rows(rank, report);
  for (ProbedCall& call : report.ended) {
    see(rank, call);
    account_for(rank, call);
    if (is_point_to_point(call.op)) ++rank.groups.at(call.group).messages[{call.peer, call.op}];
    if (call.has(ProbedCall::kAfterGap)) rank.has_all_calls = false;
    rank.history.push_back(call);
  }
  calls_ += std::ssize(report.ended);
  rank.open = std::move(report.open);
  for (ProbedCall& call : rank.open) see(rank, call);
  keep_lead_up(rank);
  const size_t steps = window_steps(roster_.world_size, rank.calls_per_step) + 4;
  const size_t kept = std::clamp(steps * rank.calls_per_step, least_history(), kMostKept);
  while (rank.history.size() > kept) rank.history.pop_front();

  // Time that it spent stopped, or in calls that nobody saw, is no standstill of its own.
  const bool has_resumed = rank.state == ProcessState::kStopped && report.sample.state != rank.state;
  const bool has_dropped = rank.heard > 0ns && report.dropped > rank.dropped;
  if (rank.moved == 0ns || has_resumed || has_dropped || report.is_behind || report.closed != rank.closed)
    rank.moved = report.taken;
  rank.heard = last_heard_ = now;
  rank.taken = std::max(report.taken, rank.moved);
  rank.state = report.sample.state;
  rank.closed = report.closed;
  rank.is_behind = report.is_behind;
  rank.unlisted = report.unlisted;
  rank.dropped = report.dropped;
  vitals_.add(report.rank.rank, now, report.sample, rank.in_calls);
}

void Job::join(LiveRank& rank, const ProbedGroup& group) {
  if (group.row + 1U == kMostProbedGroups && !std::exchange(has_run_out_of_groups_, true)) {
    warn(fmt::format(
        "rank {} has made {} groups. Calls in any further ones go unrecorded, and so do their hangs.",
        rank.identity.rank.value, kMostProbedGroups));
  }
  Membership& membership = rank.groups[group.row];
  if (membership.shared != nullptr && membership.own.id == group.id && membership.own.size == group.size) {
    membership.own.entered = group.entered;
    return;
  }
  const auto [entry, is_new] = groups_.try_emplace({group.id, group.size});
  JobGroup& shared = entry->second;
  if (is_new) shared.group = parse::group_of(group, roster_.world_size);
  if (shared.by_place.try_emplace(group.place, rank.identity.rank).second &&
      std::ssize(shared.by_place) == group.size) {
    list_members(shared);
  }
  membership = {group, &shared};
}

void Job::see(LiveRank& rank, ProbedCall& call) {
  rank.moved = std::max({rank.moved, call.start, call.end});
  rank.positions = std::max(rank.positions, call.position + 1);
  JobGroup& shared = *rank.groups.at(call.group).shared;
  if (call.peer >= 0 && !shared.sorted_places.empty()) call.peer = shared.sorted_places[call.peer];
  if (is_point_to_point(call.op) || call.op == Op::kOther || dispute_) return;

  const size_t place = call.sequence % least_history();
  if (place >= shared.claims.size()) shared.claims.resize(place + 1);
  const bool has_one_size = call.op == Op::kAllReduce && !call.has(ProbedCall::kUneven);
  const JobGroup::Claim own{
      static_cast<uint32_t>(call.sequence),
      static_cast<uint32_t>(hash_combine(0, call.op, call.peer, has_one_size ? call.size.value : 0))};
  if (JobGroup::Claim& first = shared.claims[place]; first.sequence != own.sequence) {
    first = own;
  } else if (first.signature != own.signature) {
    dispute_ = {&shared, call.sequence};
  }
}

void Job::keep_lead_up(const LiveRank& rank) {
  if (!dispute_ || dispute_->lead_ups.contains(rank.identity.rank)) return;
  const Membership* membership = rank.membership_in(*dispute_->group);
  if (membership == nullptr || membership->own.entered < dispute_->sequence) return;

  const std::vector<ProbedCall> calls = latest_calls(rank, rank.history.size());
  const auto disputed = std::ranges::find_if(calls, [&](const ProbedCall& call) {
    return call.group == membership->own.row && call.sequence == dispute_->sequence;
  });
  if (disputed != calls.end()) {
    const auto before = std::min<ptrdiff_t>(disputed - calls.begin(), kCallsBeforeHang);
    dispute_->lead_ups[rank.identity.rank].assign(disputed - before, disputed + 1);
  } else if (!calls.empty() && rank.history.size() >= least_history() && !rank.is_behind) {
    dispute_->lead_ups.try_emplace(rank.identity.rank);
  }
}

std::vector<ProbedCall> latest_calls(const LiveRank& rank, size_t count) {
  std::vector<ProbedCall> calls(
      rank.history.end() - static_cast<ptrdiff_t>(std::min(count, rank.history.size())), rank.history.end());
  calls.insert(calls.end(), rank.open.begin(), rank.open.end());
  std::ranges::stable_sort(calls, {}, &ProbedCall::position);
  calls.erase(std::ranges::unique(calls, {}, &ProbedCall::position).begin(), calls.end());
  return calls;
}

}  // namespace lockstep::live
