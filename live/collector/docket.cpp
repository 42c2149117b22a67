#include "live/collector/docket.h"

#include <fmt/core.h>

#include "core/algorithms.h"
#include "core/dates.h"

namespace lockstep::live {
namespace {

// A fault at the edge of being found would otherwise be raised again and again.
constexpr Nanos kQuietBeforeWithdrawal = 2s;
constexpr Nanos kQuietOfALink = 5s;

bool is_hang(const Alert& alert) { return alert.finding.kind == FindingKind::kHang; }
bool is_link(const Alert& alert) { return !is_hang(alert) && alert.finding.cause == Cause::kNetwork; }
bool is_slow_rank(const Alert& alert) { return !is_hang(alert) && !is_link(alert); }

// A finding without ranks may be about any.
bool may_be_one_fault(const Finding& a, const Finding& b) {
  return a.ranks.empty() || b.ranks.empty() || a.ranks.count_shared(b.ranks) > 0;
}

}  // namespace

Docket::Docket(std::string run, std::string job_id, SharedAlerts& alerts, std::vector<Alert> inherited,
               Nanos now)
    : run_(std::move(run)), job_id_(std::move(job_id)), alerts_(alerts) {
  for (Alert& alert : inherited) standing_.push_back({std::move(alert), now});
}

Docket::Entry& Docket::raise(const Finding& finding, Nanos now) {
  const Nanos raised = current_time();
  const uint64_t id = hash_combine(hash_text(run_), raised.count(), hash_text(finding.summary));
  Entry& entry =
      standing_.emplace_back(Alert{fmt::format("{:016x}", id), run_, job_id_, raised, finding}, now);
  alerts_.with([&](AlertSink& sink) { sink.raise(entry.alert); });
  return entry;
}

void Docket::withdraw_if(Withdrawal reason, const std::function<bool(Entry&)>& is_over) {
  for (auto entry = standing_.begin(); entry != standing_.end();) {
    if (!is_over(*entry)) {
      ++entry;
      continue;
    }
    alerts_.with([&](AlertSink& sink) { sink.withdraw(entry->alert, reason); });
    entry = standing_.erase(entry);
  }
}

bool Docket::raise_hangs(std::span<const Finding> findings, const Job& job) {
  // Once a job hangs, its ranks time out, are killed or are looked at with a debugger. Those are no new
  // faults.
  const bool hung_before = has_hang();
  const size_t before = standing_.size();
  for (const Finding& finding : findings) {
    const auto is_known = [&](const Entry& entry) {
      return is_hang(entry.alert) && (may_be_one_fault(entry.alert.finding, finding) ||
                                      finding.cause == Cause::kSilent || finding.cause == Cause::kStalled);
    };
    if (!hung_before || std::ranges::none_of(std::span(standing_).first(before), is_known))
      raise(finding, job.last_heard());
  }
  return standing_.size() > before;
}

bool Docket::review_hangs(const Job& job, Nanos hang_after) {
  if (!has_hang()) return false;
  // One call more may only be the way to the next hang, or a timeout's way out.
  const int64_t enough = count_long_waits(job, hang_after) > 0 ? 2 : 1;
  withdraw_if(Withdrawal::kRecovered, [&](Entry& entry) {
    if (!is_hang(entry.alert)) return false;
    const RankSet& culprits = entry.alert.finding.ranks;
    int64_t gone_on = 0;
    for (const auto& [number, rank] : job.ranks()) {
      if (!culprits.empty() && !culprits.contains(number)) continue;
      const int64_t then = entry.positions.try_emplace(number, rank.positions).first->second;
      if (rank.positions >= then + enough && rank.still_for() < hang_after) ++gone_on;
    }
    return gone_on > 0 && gone_on >= (culprits.empty() ? std::ssize(job.ranks()) / 2 : culprits.size());
  });
  return !has_hang();
}

void Docket::take_ruling(const SlownessJudge::Ruling& ruling, Nanos now) {
  withdraw_if(Withdrawal::kRecovered, [&](Entry& entry) {
    if (!is_slow_rank(entry.alert)) return false;
    const RankSet& ranks = entry.alert.finding.ranks;
    if (ranks.count_shared(ruling.back_in_step) < ranks.size()) entry.confirmed = now;
    return now - entry.confirmed >= kQuietBeforeWithdrawal;
  });
  for (const Finding& finding : ruling.confirmed) {
    if (finding.cause == Cause::kNetwork) {
      take_slow_links({&finding, 1}, now);
    } else {
      raise(finding, now);
    }
  }
}

void Docket::take_slow_links(std::span<const Finding> findings, Nanos now) {
  for (const Finding& finding : findings) {
    const auto is_same = [&](const Entry& entry) {
      return is_link(entry.alert) && may_be_one_fault(entry.alert.finding, finding);
    };
    if (finding.kind == FindingKind::kSlowRank) {  // which says more than a tie
      withdraw_if(Withdrawal::kSuperseded, [&](const Entry& entry) {
        return is_same(entry) && entry.alert.finding.kind != FindingKind::kSlowRank;
      });
    }
    const auto known = std::ranges::find_if(standing_, is_same);
    (known == standing_.end() ? raise(finding, now) : *known).confirmed = now;
  }
}

void Docket::review_links(Nanos now) {
  withdraw_if(Withdrawal::kRecovered, [&](const Entry& entry) {
    return is_link(entry.alert) && now - entry.confirmed >= kQuietOfALink;
  });
}

void Docket::close() {
  withdraw_if(Withdrawal::kJobEnded, [](const Entry& /*entry*/) { return true; });
}

bool Docket::has_hang() const { return std::ranges::any_of(standing_, is_hang, &Entry::alert); }
bool Docket::has_slow_link() const { return std::ranges::any_of(standing_, is_link, &Entry::alert); }

RankSet Docket::slow_ranks() const {
  std::vector<TraceRank> ranks;
  for (const Entry& entry : standing_) {
    if (is_slow_rank(entry.alert)) append(ranks, entry.alert.finding.ranks.to_vector());
  }
  return RankSet(std::move(ranks));
}

}  // namespace lockstep::live
