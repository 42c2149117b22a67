#include "stages/hang/standstill.h"

#include <fmt/core.h>

#include <set>

#include "core/algorithms.h"
#include "stages/diagnose/wording.h"

namespace lockstep::hang {
namespace {

constexpr std::string_view kMoments = "as when dumps of a running job are taken at different moments";
// A device's fault is believed of at most one rank in this many, and only if calls have piled up behind it.
constexpr size_t kRanksPerFaultyDevice = 4;
constexpr int64_t kLeastBacklog = 2;
// A lag of one call is also that of a dump taken a moment early, so more ranks have to agree on the rest.
constexpr size_t kRanksPerLateDevice = 8;
// A wait of up to this many times a rank's longest gap between calls is ordinary.
constexpr int kOrdinaryGaps = 2;
// More ranks than this do not stop by coincidence, each for a reason of its own.
constexpr int32_t kMostSeparateFaults = 2;

std::string name(const RankSet& ranks) { return diagnose::describe_ranks(ranks, {}); }

RankSet culprits_of(std::span<const Origin> origins, OriginKind kind) {
  std::vector<TraceRank> ranks;
  for (const Origin& origin : origins) {
    if (origin.kind == kind) append(ranks, origin.culprits.to_vector());
  }
  return RankSet(std::move(ranks));
}

// Whether the rank's dump is known to be no older than the end of its call on a peer. Only a full dump of a
// device's calls holds the times at which they ended.
bool outlasts_peers(const WaitGraph& graph, TraceRank rank, const WaitingTime& time) {
  const auto shows_end = [rank](const Meeting& meeting) {
    return meeting.channel->group.backend == Backend::kDevice &&
           meeting.channel->traffic == Traffic::kCollectives && meeting.passed &&
           meeting.arrived().contains(rank) &&
           std::ranges::any_of(meeting.channel->seats, [&](const Seat& seat) {
             const KeptCall* call = seat.call(meeting.sequence);
             return call != nullptr && !call->pending();
           });
  };
  return time.is_latest(*graph.ranks[rank.index()].standing) &&
         std::ranges::any_of(graph.meetings, shows_end);
}

// After a device fails, its rank's record stands still while its host and its peers go on for a little. In a
// running job, ranks lag by as much as their dumps are apart, and no two by the same.
std::string check_devices(const WaitGraph& graph, std::span<const Origin> origins, const WaitingTime& time) {
  const RankSet behind = graph.ranks_that_are(RankState::kLeftBehind);
  const RankSet unstarted = culprits_of(origins, OriginKind::kUnstarted);
  const size_t faulty = behind.size() + unstarted.size();
  const bool few = kRanksPerFaultyDevice * faulty <= graph.ranks.size();
  const bool rare = kRanksPerLateDevice * faulty <= graph.ranks.size();
  for (const TraceRank rank : behind.to_vector()) {
    const RankNode& node = graph.ranks[rank.index()];
    if (few && node.calls_behind >= kLeastBacklog) continue;
    const bool has_queue = node.standing->pending_calls > kLeastBacklog;
    if (has_queue && (rare || (faulty == 1 && outlasts_peers(graph, rank, time)))) continue;
    return fmt::format("a call has finished elsewhere that is pending on {}, {}", name(behind), kMoments);
  }
  for (const TraceRank rank : unstarted.to_vector()) {
    if (!few || graph.ranks[rank.index()].standing->pending_calls < kLeastBacklog)
      return fmt::format("a call has yet to start on {}, and nothing shows that it is late", name(unstarted));
  }
  return {};
}

// Queued calls and transfers that cannot be counted off may only seem to wait for each other. They do not, if
// the same ranks have come through the same calls before.
bool has_resolved_before(const Origin& cycle) {
  bool certain = true;
  bool habitual = true;
  for (const Meeting* meeting : cycle.meetings) {
    certain = certain && !meeting->only_queued && meeting->channel->aligned;
    for (const Arrival& arrival : meeting->arrivals)
      habitual = habitual && arrival.call->familiarity == kHabitual;
  }
  return !certain && habitual;
}

// Whether a call that all have reached has held up the whole job for longer than it ever took before.
bool holds_up_job(const Origin& origin, const WaitGraph& graph, const WaitingTime& time) {
  const Meeting& meeting = *origin.meetings.front();
  const bool on_host = meeting.channel->group.backend == Backend::kHost;
  return 2 * meeting.arrivals.size() <= graph.ranks.size() &&
         std::ranges::all_of(meeting.arrivals, [&](const Arrival& arrival) {
           const KeptCall& call = *arrival.call;
           return (on_host || call.state == CallState::kStarted) && call.longest_before > 0ns &&
                  time.by_all_records(*arrival.standing, call) > call.longest_before;
         });
}

std::string check_origin(const Origin& origin, bool has_firm_origin, const WaitGraph& graph,
                         const WaitingTime& time) {
  if (origin.kind == OriginKind::kInFlight && !holds_up_job(origin, graph, time) &&
      !(origin.doubtful && has_firm_origin)) {
    return fmt::format("every known member has entered {}, and nothing shows that it is overdue",
                       origin.meetings.front()->describe());
  }
  if (has_firm_origin) return {};
  if (origin.kind == OriginKind::kVague) {
    return fmt::format("{} is pending, but too many of its members have no dump",
                       origin.meetings.front()->describe());
  }
  if (origin.kind == OriginKind::kUnreadable)
    return fmt::format("the job waits for {}, whose dump cannot be read", name(origin.culprits));
  return {};
}

std::string check_idle_ranks(const WaitGraph& graph, std::span<const Origin> origins,
                             const WaitingTime& time) {
  std::vector<TraceRank> free = graph.ranks_that_are(RankState::kIdle).to_vector();
  std::erase_if(free, [&](TraceRank rank) { return !graph.awaited_by[rank.index()].empty(); });
  const RankSet awaited = culprits_of(origins, OriginKind::kIdle);
  if (!free.empty()) {
    return fmt::format("{}nothing holds up {}, so the job may be running",
                       awaited.empty() ? "" : fmt::format("calls wait for {}, but ", name(awaited)),
                       name(RankSet(std::move(free))));
  }
  // The first ranks to end a step look like this. One call that most have yet to enter is another matter:
  // nothing else could have happened since.
  std::set<const Meeting*> meetings;
  int64_t firmly_awaited = 0;
  for (const Origin& origin : origins) {
    if (origin.kind != OriginKind::kIdle || origin.doubtful) continue;
    meetings.insert(origin.meetings.front());
    firmly_awaited += origin.culprits.size();
  }
  if (meetings.size() > 1 && 2 * firmly_awaited > std::ssize(graph.ranks))
    return fmt::format("most ranks ({}) are between two calls, so the job may be running",
                       awaited.to_string());
  // Neighbours may share a host, and so a fault.
  const bool scattered = awaited.size() > kMostSeparateFaults &&
                         awaited[awaited.size() - 1].value - awaited[0].value >= awaited.size();
  if (meetings.size() > 1 && scattered && is_ordinary_moment(graph, origins, time))
    return fmt::format("{} are between two calls, for no longer than usual, so the job may be running",
                       name(awaited));
  return {};
}

}  // namespace

bool is_overdue(const Origin& origin, const WaitGraph& graph, const WaitingTime& time) {
  const auto overdue = [&](const Arrival& arrival) {
    // A dump that lags behind the others may just be older.
    const bool lags = graph.ranks[arrival.standing->rank.index()].calls_behind > 0;
    const Nanos waited = lags || origin.kind == OriginKind::kUnreadable
                             ? WaitingTime::by_own_record(*arrival.standing, *arrival.call)
                             : time.by_all_records(*arrival.standing, *arrival.call);
    return is_overdue(waited, *arrival.standing, *arrival.call);
  };
  return std::ranges::any_of(origin.meetings, [&](const Meeting* meeting) {
    // A call that all have reached is as old as its last arrival.
    return meeting->awaited.empty() ? std::ranges::all_of(meeting->arrivals, overdue) || meeting->timed_out()
                                    : std::ranges::any_of(meeting->arrivals, overdue);
  });
}

bool is_ordinary_moment(const WaitGraph& graph, std::span<const Origin> origins, const WaitingTime& time) {
  const auto is_idle = [&](TraceRank rank) { return graph.ranks[rank.index()].state == RankState::kIdle; };
  const auto has_spread = [&](const Meeting& meeting) {
    return !std::ranges::all_of(meeting.awaited, is_idle);
  };
  const auto is_in_rhythm = [&](const RankNode& node) {
    const Standing* standing = node.standing;
    return standing == nullptr || (standing->pending_calls <= 1 && standing->longest_gap > 0ns &&
                                   time.since_last_call(*standing) / kOrdinaryGaps <= standing->longest_gap);
  };
  return std::ranges::count(origins, OriginKind::kIdle, &Origin::kind) == std::ssize(origins) &&
         std::ranges::none_of(graph.meetings, has_spread) && std::ranges::all_of(graph.ranks, is_in_rhythm);
}

std::string sign_of_movement(const WaitGraph& graph, std::span<const Origin> origins,
                             const WaitingTime& time) {
  if (const RankSet outdated = graph.ranks_that_are(RankState::kOutdated); !outdated.empty()) {
    return fmt::format(
        "a call has ended elsewhere that {} had yet to enter, {}. "
        "Gloo also ends a call that times out, which the job's log would show",
        name(outdated), kMoments);
  }
  if (graph.meetings.empty()) {
    const RankSet missing = graph.ranks_that_are(RankState::kMissing);
    return missing.empty() ? "no call is pending"
                           : fmt::format("no call is pending, though {} left no dump", name(missing));
  }
  if (std::string sign = check_devices(graph, origins, time); !sign.empty()) return sign;

  const bool has_firm_origin = std::ranges::any_of(origins, std::not_fn(&Origin::doubtful));
  for (const Origin& origin : origins) {
    if (origin.kind == OriginKind::kCycle && !(origin.doubtful && has_firm_origin) &&
        has_resolved_before(origin))
      return fmt::format("the calls of {} wait for each other in an order that has worked before, {}",
                         name(origin.culprits), kMoments);
    if (std::string sign = check_origin(origin, has_firm_origin, graph, time); !sign.empty()) return sign;
  }
  return check_idle_ranks(graph, origins, time);
}

}  // namespace lockstep::hang
