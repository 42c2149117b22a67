#include "stages/hang/sentences.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/algorithms.h"
#include "core/text.h"
#include "stages/diagnose/wording.h"

namespace lockstep::hang {
namespace {

using diagnose::describe_ranks;

constexpr size_t kMeetingsTold = 3;

std::string tell_mismatch(const Roster& roster, const Meeting& meeting) {
  const Disagreement& disagreement = *meeting.disagreement;
  const Side& stray = disagreement.sides.front();
  const Side& other = disagreement.sides.back();
  std::string_view ground;
  if (disagreement.decided_by == "history") ground = ", as in earlier steps";
  if (disagreement.decided_by == "siblings") ground = ", as other such groups did";
  if (disagreement.decided_by == "nothing") ground = ", and nothing shows which is right";
  return fmt::format("{} issued {} as {}, where {} issued {}{}", describe_ranks(stray.ranks, roster),
                     stray.call, meeting.describe(), describe_ranks(other.ranks, {}), other.call, ground);
}

std::string tell_cycle(const Roster& roster, const Origin& cycle) {
  const auto told = std::span(cycle.meetings).first(std::min(kMeetingsTold, cycle.meetings.size()));
  const auto links = project(told, [](const Meeting* meeting) {
    return fmt::format("{} in {} for {}", describe_ranks(meeting->arrived(), {}), meeting->describe(),
                       describe_ranks(RankSet(meeting->awaited), {}));
  });
  return fmt::format("{} issued calls in an order that leaves ranks waiting in a circle: {}{}",
                     describe_ranks(cycle.culprits, roster), fmt::join(links, ", "),
                     told.size() < cycle.meetings.size() ? ", and so on" : "");
}

std::string tell_vague(const Hang& hang, const Meeting& meeting, const std::string& call) {
  std::string text = fmt::format("{} does not finish on {}", call, describe_ranks(meeting.arrived(), {}));
  if (const RankSet silent = unheard_ranks(hang.graph, meeting, /*with_record=*/false); !silent.empty())
    text += fmt::format(", and there is no word of it from {}", describe_ranks(silent, hang.roster));
  if (const RankSet idle = unheard_ranks(hang.graph, meeting, /*with_record=*/true); !idle.empty())
    text += fmt::format("; {} reported no pending call, but no record says who else is in the group",
                        describe_ranks(idle, hang.roster));
  return text;
}

std::string tell_unclear(std::span<const Meeting* const> places) {
  const auto told = places.first(std::min(kMeetingsTold, places.size()));
  const auto waits = project(told, [](const Meeting* meeting) {
    return fmt::format("{} in {}", describe_ranks(meeting->arrived(), {}), meeting->describe());
  });
  return fmt::format("the log does not say whom these wait for, which may be each other: {}{}",
                     fmt::join(waits, ", "), told.size() < places.size() ? ", and so on" : "");
}

}  // namespace

std::string tell_origins(const Hang& hang, std::span<const Origin> alike, const RankSet& named) {
  const Origin& first = alike.front();
  const std::string who = describe_ranks(named, hang.roster);
  if (first.kind == OriginKind::kFrozen) return fmt::format("the NCCL watchdog stopped running on {}", who);

  const Meeting& meeting = *first.meetings.front();
  std::vector<const Meeting*> places =
      project(alike, [](const Origin& origin) { return origin.meetings.front(); });
  sort_unique(places);
  const std::string more =
      places.size() == 1 ? ""
                         : fmt::format(" (and {} like it)", counted(std::ssize(places) - 1, "more call"));
  const std::string call = meeting.describe() + more;
  switch (first.kind) {
    case OriginKind::kMismatch: return tell_mismatch(hang.roster, meeting) + more;
    case OriginKind::kCycle: return tell_cycle(hang.roster, first) + more;
    case OriginKind::kIdle:
      return fmt::format(
          "{} never entered {}, and {}", who, call,
          may_include_victims(hang, alike)
              ? "some of them may only be waiting in a send or receive, which Gloo does not record"
              : "no other call is in the way");
    case OriginKind::kUnstarted:
      return fmt::format("{} enqueued {}, but the device never started it", who, call);
    case OriginKind::kLeftBehind:
      return fmt::format("{} never finished {}, which other members did", who, call);
    case OriginKind::kSilent:
      return fmt::format("{} left no record, and may be dead or frozen: every other member has entered {}",
                         who, call);
    case OriginKind::kInFlight:
      return fmt::format("{} does not finish, though every known member has entered it", call);
    case OriginKind::kOneWay:
      return fmt::format("every rank timed out in a {}, so {} in a circle",
                         meeting.op == Op::kSend ? "send" : "receive",
                         named.empty() ? "some of them wait" : who + " wait");
    case OriginKind::kVague: return tell_vague(hang, meeting, call);
    case OriginKind::kUnclear: return tell_unclear(places);
    default: return fmt::format("{} waits for {}, whose record is damaged or out of date", call, who);
  }
}

bool may_include_victims(const Hang& hang, std::span<const Origin> alike) {
  return hang.hides_transfers && alike.front().kind == OriginKind::kIdle && alike.size() > 1;
}

RankSet unheard_ranks(const WaitGraph& graph, const Meeting& meeting, bool with_record) {
  std::vector<TraceRank> ranks = meeting.channel->unheard.to_vector();
  std::erase_if(
      ranks, [&](TraceRank rank) { return (graph.ranks[rank.index()].standing != nullptr) != with_record; });
  return RankSet(std::move(ranks));
}

}  // namespace lockstep::hang
