#include "live/collector/hangs.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "core/text.h"
#include "live/collector/habits.h"
#include "live/collector/last_ranks.h"
#include "live/collector/records.h"
#include "stages/diagnose/wording.h"
#include "stages/hang/hang.h"

namespace lockstep::live {
namespace {

// For so many of the ranks that have waited longest, excuses are looked up in their history.
constexpr size_t kWaitersAsked = 8;

struct Wait {
  const LiveRank* rank = nullptr;
  const ProbedCall* call = nullptr;
  Nanos length{};
};

std::vector<Finding> diagnose_records(const std::map<TraceRank, RankRecord>& records,
                                      const RankSet& unreadable, const Roster& roster) {
  hang::Snapshot snapshot{.unreadable = unreadable};
  for (const auto& [rank, record] : records) snapshot.standings.push_back(hang::find_standing(rank, record));
  return hang::find_hangs(std::move(snapshot), roster).findings;
}

class Inquiry {
 public:
  Inquiry(const Job& job, const CollectorSettings& settings) : job_(job), settings_(settings) {
    for (const auto& [number, rank] : job.ranks()) {
      if (!job.is_heard(rank)) continue;
      Wait longest;
      for (const ProbedCall& call : rank.open) {
        if (const Nanos waited = rank.waited_for(call); waited > longest.length)
          longest = {&rank, &call, waited};
      }
      if (longest.length > 0ns) waits_.push_back(longest);
    }
    // A server may wait for anybody for as long as it likes, unless all others wait too.
    const bool all_wait = waits_.size() == job.ranks().size();
    const auto for_anybody = [&](const Wait& wait) {
      return !all_wait && is_point_to_point(wait.call->op) && wait.call->peer < 0;
    };
    std::erase_if(waits_, for_anybody);
    std::ranges::stable_sort(waits_, std::greater(), &Wait::length);
  }

  Hangs hold(bool has_slow_link) && {
    if (waits_.empty() || waits_.front().length < settings_.hang_after || is_agent_coming_back()) return {};
    for (const auto& [number, rank] : job_.ranks()) {
      if (job_.is_heard(rank) && !rank.is_frozen() && rank.unlisted == 0)
        hangs_.records[number] = record_of(rank, job_, settings_.hang_after);
    }
    if (const RankSet frozen = ranks_where(std::mem_fn(&LiveRank::is_frozen)); !frozen.empty()) {
      hangs_.findings = {blame_frozen(frozen)};
    } else {
      const RankSet unlisted = ranks_where([](const LiveRank& rank) { return rank.unlisted > 0; });
      hangs_.findings = diagnose_records(hangs_.records, unlisted, job_.roster());
      look_for_idlers();
      for (Finding& finding : hangs_.findings) narrow_circle(finding);
      std::erase_if(hangs_.findings, [&](const Finding& finding) { return !stands_still(finding); });
      if (!hangs_.findings.empty()) look_back_to_dispute();
      std::erase_if(hangs_.findings,
                    [&](const Finding& finding) { return is_excused(finding, has_slow_link); });
    }
    for (Finding& finding : hangs_.findings) add_what_is_seen_live(finding);
    return std::move(hangs_);
  }

 private:
  [[nodiscard]] RankSet ranks_where(auto holds) const {
    std::vector<TraceRank> found;
    for (const auto& [number, rank] : job_.ranks()) {
      if (job_.is_heard(rank) && holds(rank)) found.push_back(number);
    }
    return RankSet(std::move(found));
  }

  // Null if it has never been heard of.
  [[nodiscard]] const LiveRank* find(TraceRank rank) const {
    const auto found = job_.ranks().find(rank);
    return found == job_.ranks().end() ? nullptr : &found->second;
  }

  [[nodiscard]] bool any_of(const RankSet& ranks, auto holds) const {
    return std::ranges::any_of(ranks.to_vector(),
                               [&](TraceRank rank) { return find(rank) != nullptr && holds(*find(rank)); });
  }

  [[nodiscard]] bool is_agent_coming_back() const {
    return std::ranges::any_of(job_.ranks(), [&](const auto& entry) {
      return !job_.is_heard(entry.second) && job_.last_heard() - entry.second.heard < settings_.hang_after;
    });
  }

  // `deed` follows the culprits' names.
  [[nodiscard]] Finding blame(const RankSet& culprits, Finding finding, std::string_view deed) const {
    finding.kind = FindingKind::kHang;
    diagnose::name_culprits(finding, culprits, job_.roster());
    for (const Wait& wait : waits_) finding.lost += wait.length;
    const auto& [rank, call, length] = waits_.front();
    const std::string place =
        fmt::format("{} of {}",
                    is_point_to_point(call->op) ? fmt::format("a {}", name_of(call->op))
                                                : fmt::format("{} {}", name_of(call->op), call->sequence),
                    diagnose::describe_group(rank->groups.at(call->group).shared->group));
    finding.summary = fmt::format("{} {}; this holds up {}, for {} in {}.",
                                  diagnose::describe_ranks(culprits, job_.roster()), deed,
                                  counted(std::ssize(waits_), "rank"), format_duration(length), place);
    const RankSet waiting(project(waits_, [](const Wait& wait) { return wait.rank->identity.rank; }));
    finding.evidence = json_line(
        nlohmann::ordered_json{{"shown_by", "overdue"},
                               {"origins", {{{"call", place}, {"waiting_for", culprits.to_string()}}}},
                               {"waiting_ranks", waiting.to_string()}});
    return finding;
  }

  [[nodiscard]] Finding blame_frozen(const RankSet& frozen) const {
    const bool is_stopped = find(frozen[0])->state == ProcessState::kStopped;
    return blame(frozen,
                 {.cause = Cause::kSilent,
                  .layer = Layer::kHost,
                  .confidence = 0.98,
                  .next_step = is_stopped ? "Find out who stopped the process, and send it SIGCONT."
                                          : "Look for a crash or an out-of-memory kill on its host."},
                 is_stopped ? "is stopped by a signal or a debugger" : "has died");
  }

  // MPI moves a call on only while its ranks are in the library, and a receive from anybody names nobody.
  // Either way the graph ends at ranks that wait, while the few that do not are the likelier cause.
  void look_for_idlers() {
    const auto is_vague = [](const Finding& finding) { return finding.cause == Cause::kStalled; };
    if (hangs_.findings.empty() || !std::ranges::all_of(hangs_.findings, is_vague)) return;
    const RankSet idlers = ranks_where([&](const LiveRank& rank) {
      const auto is_queued = [](const ProbedCall& call) { return call.has(ProbedCall::kQueued); };
      const bool may_be_done =
          rank.open.empty() && !is_point_to_point(waits_.front().call->op) && !waits_for_anybody();
      return rank.waited() == 0ns && rank.unlisted == 0 && !may_be_done &&
             std::ranges::none_of(rank.open, is_queued);
    });
    if (idlers.empty() || 2 * idlers.size() > job_.roster().world_size) return;
    hangs_.findings = {
        blame(idlers,
              {.cause = Cause::kNotEntered,
               .layer = Layer::kApplication,
               .confidence = 0.7,
               .next_step = "Take the rank's stack, and look for what keeps it from its next wait or send."},
              "stays in its own code, and waits for no call")};
    for (const TraceRank rank : idlers.to_vector()) hangs_.records.erase(rank);
  }

  // A rank that skips a call draws its partners into a circle. They have done as they always did.
  void narrow_circle(Finding& finding) const {
    if (finding.cause != Cause::kDeadlock) return;
    const RankSet strays = ranks_where([&](const LiveRank& rank) {
      return finding.ranks.contains(rank.identity.rank) && has_left_its_order(rank);
    });
    if (strays.empty() || strays == finding.ranks) return;
    diagnose::name_culprits(finding, strays, job_.roster());
    finding.summary = fmt::format("{} left the usual order of calls, as by skipping one, and so {}",
                                  diagnose::describe_ranks(strays, job_.roster()), finding.summary);
  }

  [[nodiscard]] bool waits_for_anybody() const {
    const auto from_anybody = [](const ProbedCall& call) {
      return call.op == Op::kRecv && call.peer < 0 && call.awaited > 0ns;
    };
    return !ranks_where([&](const LiveRank& rank) {
              return std::ranges::any_of(rank.open, from_anybody);
            }).empty();
  }

  // Reports are not taken at one moment, so ranks that move can seem to do anything.
  [[nodiscard]] bool stands_still(const Finding& finding) const {
    const auto moves = [&](const LiveRank& rank) {
      return job_.is_heard(rank) && rank.still_for() < settings_.hang_after;
    };
    // A stray call can never end, whenever it was made.
    if (finding.cause == Cause::kMismatch && job_.dispute()) return true;
    return finding.ranks.empty() ? ranks_where(moves).empty() : !any_of(finding.ranks, moves);
  }

  void look_back_to_dispute() {
    if (!job_.dispute()) return;
    std::map<TraceRank, RankRecord> then;
    bool went_on = false;
    for (const auto& [number, lead_up] : job_.dispute()->lead_ups) {
      if (lead_up.empty()) continue;
      then[number] = record_at(*find(number), lead_up, waits_.front().length);
      went_on =
          went_on || find(number)->positions > lead_up.back().position + 1 || find(number)->open.empty();
    }
    std::vector<Finding> findings =
        went_on ? diagnose_records(then, {}, job_.roster()) : std::vector<Finding>();
    const auto mismatch = std::ranges::find(findings, Cause::kMismatch, &Finding::cause);
    if (mismatch == findings.end()) return;
    // A rank that has stopped in its own code has not done so for another's stray call.
    const Finding& now = hangs_.findings.front();
    if (now.cause == Cause::kNotEntered && now.ranks.count_shared(mismatch->ranks) == 0 &&
        !any_of(now.ranks, std::mem_fn(&LiveRank::closed))) {
      return;
    }
    mismatch->summary += " Some ranks got through that call, and went on out of step.";
    hangs_.findings = {std::move(*mismatch)};
    then.merge(hangs_.records);
    hangs_.records = std::move(then);
  }

  [[nodiscard]] bool is_excused(const Finding& finding, bool has_slow_link) const {
    const Nanos longest = waits_.front().length;
    const bool is_certain = finding.cause == Cause::kMismatch || finding.cause == Cause::kDeadlock ||
                            any_of(finding.ranks, std::mem_fn(&LiveRank::closed));
    if (is_certain || longest >= settings_.grace) return false;
    if (finding.cause == Cause::kStalled && has_slow_link) return true;
    if (any_of(finding.ranks, [&](const LiveRank& rank) {
          return job_.is_heard(rank) && job_.vitals().is_writing(rank.identity.rank, settings_.hang_after);
        })) {
      return true;
    }
    return std::ranges::all_of(
        std::span(waits_).first(std::min(waits_.size(), kWaitersAsked)), [&](const Wait& wait) {
          return is_starting_up(*wait.rank, *wait.call) ||
                 wait.length < settings_.hang_after + own_break_before(*wait.rank, *wait.call);
        });
  }

  void add_what_is_seen_live(Finding& finding) const {
    if (finding.cause == Cause::kNotEntered && any_of(finding.ranks, std::mem_fn(&LiveRank::closed))) {
      finding.summary += " It has left the job, so it made fewer calls than the others.";
      finding.next_step = "Look for a branch, an error or a shorter data set that made it skip a call.";
    }
    const auto is_lost = [&](TraceRank rank) { return find(rank) == nullptr || !job_.is_heard(*find(rank)); };
    if (std::ranges::any_of(finding.ranks.to_vector(), is_lost))
      finding.next_step =
          "Its agent does not report either. Check that the host is up, and that the agent runs there.";
    job_.vitals().explain(finding, settings_.hang_after);
  }

  const Job& job_;
  const CollectorSettings& settings_;
  std::vector<Wait> waits_;  // each rank's longest, longest first
  Hangs hangs_;
};

}  // namespace

int64_t count_long_waits(const Job& job, Nanos limit) {
  return std::ranges::count_if(job.ranks(), [&](const auto& entry) {
    return std::max(entry.second.waited(), entry.second.waited_at_end()) >= limit &&
           job.is_heard(entry.second);
  });
}

Hangs find_hangs(const Job& job, const CollectorSettings& settings, bool has_slow_link) {
  if (std::optional<Finding> finding = find_last_ranks(job, settings))
    return {.findings = {std::move(*finding)}};
  return Inquiry(job, settings).hold(has_slow_link);
}

}  // namespace lockstep::live
