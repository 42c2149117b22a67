#pragma once

#include <deque>
#include <map>
#include <optional>

#include "core/roster.h"
#include "live/counters/vitals.h"
#include "live/report.h"

// What the collector remembers of one running job. Its size follows the ranks, and not the time.
namespace lockstep::live {

// A group, as far as its members have reported it.
struct JobGroup {
  // What the first member to report a collective asked for.
  struct Claim {
    uint32_t sequence = 0;
    uint32_t signature = 0;
  };

  Group group;  // has its members once all have reported
  std::map<int32_t, TraceRank> by_place;
  std::vector<int32_t>
      sorted_places;          // for each place, its rank's among `members`; empty if they are the same
  std::vector<Claim> claims;  // of the latest collectives, in a circle
};

struct Membership {
  ProbedGroup own;
  JobGroup* shared = nullptr;
  std::map<std::pair<int32_t, Op>, int64_t> messages;  // that have ended, by peer and direction
};

struct LiveRank {
  ProbedRank identity;
  Nanos heard{};  // on the collector's clock; the next two are on the rank's
  Nanos taken{};
  Nanos moved{};  // when it last entered or ended a call

  ProcessState state = ProcessState::kUnknown;
  bool closed = false;
  bool is_behind = false;
  int32_t unlisted = 0;
  std::map<uint16_t, Membership> groups;
  std::deque<ProbedCall> history;  // the latest that have ended, in that order
  std::vector<ProbedCall> open;

  uint64_t rows = 0;      // of its queue, received
  int64_t positions = 0;  // calls that it is known to have entered
  int64_t dropped = 0;
  bool has_all_calls = true;  // since its start

  Nanos in_calls{};
  Nanos last_end{};
  size_t calls_per_step = 1;  // at the last cut; see window.h
  double recent_work = 0;     // ns outside calls, and in all, both fading over a few steps
  double recent_time = 0;

  [[nodiscard]] Nanos still_for() const { return taken - moved; }
  // For how long it has done nothing but wait for that open call.
  [[nodiscard]] Nanos waited_for(const ProbedCall& call) const;
  [[nodiscard]] Nanos waited() const;
  // For how long its process has lived on after it left the job, as in MPI_Finalize.
  [[nodiscard]] Nanos waited_at_end() const {
    return closed && state != ProcessState::kGone ? still_for() : 0ns;
  }
  // Null if it has not reported that group.
  [[nodiscard]] const Membership* membership_in(const JobGroup& group) const;
  [[nodiscard]] bool is_frozen() const {
    return !closed && (state == ProcessState::kStopped || state == ProcessState::kGone);
  }
};

// The first collective for which members asked different things. They may get through it and go on out of
// step, so that the job hangs much later, and looks as if others were at fault.
struct Dispute {
  const JobGroup* group = nullptr;
  int64_t sequence = 0;
  // Each member's calls up to that one, in order of position; none if they were no longer known.
  std::map<TraceRank, std::vector<ProbedCall>> lead_ups;
};

// How many of a rank's calls a hang is judged by.
constexpr size_t kCallsBeforeHang = 64;

class Job {
 public:
  explicit Job(int32_t world_size) : roster_{.world_size = world_size} {}

  [[nodiscard]] bool knows(const ProbedRank& rank) const;
  // The rows before `rows` count as received.
  void admit(const ProbedRank& rank, uint64_t rows);
  // Of a rank that it knows. Leaves in `report.ended` the calls that are new, with their peers as places
  // among the group's ranks in order.
  void take(Report& report, Nanos now);
  void set_calls_per_step(TraceRank rank, size_t calls) { ranks_.at(rank).calls_per_step = calls; }

  [[nodiscard]] const Roster& roster() const { return roster_; }
  [[nodiscard]] const std::map<TraceRank, LiveRank>& ranks() const { return ranks_; }
  [[nodiscard]] const std::optional<Dispute>& dispute() const { return dispute_; }
  [[nodiscard]] const Vitals& vitals() const { return vitals_; }
  [[nodiscard]] int64_t calls() const { return calls_; }
  [[nodiscard]] Nanos last_heard() const { return last_heard_; }
  // Whether its reports keep up with those of the others.
  [[nodiscard]] bool is_heard(const LiveRank& rank) const;

 private:
  [[nodiscard]] size_t least_history() const;
  void join(LiveRank& rank, const ProbedGroup& group);
  void see(LiveRank& rank, ProbedCall& call);
  void keep_lead_up(const LiveRank& rank);

  Roster roster_;
  std::map<TraceRank, LiveRank> ranks_;
  std::map<std::pair<uint64_t, int32_t>, JobGroup> groups_;  // by id and size
  std::optional<Dispute> dispute_;
  Vitals vitals_;
  int64_t calls_ = 0;
  Nanos last_heard_{};
  bool has_run_out_of_groups_ = false;
};

// The last `count` calls that have ended, and all that are open, in order of position.
std::vector<ProbedCall> latest_calls(const LiveRank& rank, size_t count);

// What is the same whenever the program passes one place.
inline uint64_t signature_of(const ProbedCall& call) {
  return hash_combine(call.group, call.op, call.peer, call.has(ProbedCall::kUneven) ? 0 : call.size.value);
}

}  // namespace lockstep::live
