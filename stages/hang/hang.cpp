#include "stages/hang/hang.h"

#include <functional>

#include "stages/hang/failed_calls.h"
#include "stages/hang/findings.h"
#include "stages/hang/logged_stalls.h"
#include "stages/hang/standstill.h"

namespace lockstep::hang {
namespace {

// Where one origin is firm, the doubtful ones are more likely its consequences than faults of their own.
void drop_doubtful(std::vector<Origin>& origins) {
  if (!std::ranges::all_of(origins, &Origin::doubtful))
    std::erase_if(origins, std::mem_fn(&Origin::doubtful));
}

}  // namespace

Diagnosis find_hangs(Snapshot snapshot, const Roster& roster) {
  if (snapshot.gloo_timeout > 0ns) reopen_timed_out_calls(snapshot.standings, snapshot.gloo_timeout);
  if (snapshot.unreadable.empty()) reopen_broken_calls(snapshot.standings, roster.world_size);
  const std::vector<Channel> channels = join_lanes(snapshot.standings, roster.world_size);
  const WaitGraph graph =
      build_wait_graph(snapshot.standings, channels, roster.world_size, snapshot.unreadable);
  const WaitingTime time(snapshot.standings, channels);
  std::vector<Origin> origins = find_origins(graph, channels);

  Hang hang{
      .graph = graph, .time = time, .roster = roster, .hides_transfers = may_hide_transfers(graph, channels)};
  const auto overdue = [&](const Origin& origin) { return is_overdue(origin, graph, time); };
  if (snapshot.timed_out || std::ranges::any_of(origins, overdue)) {
    hang.proof = snapshot.timed_out ? Proof::kTimeout : Proof::kOverdue;
    for (Origin& origin : origins) {
      if (origin.kind == OriginKind::kInFlight && !overdue(origin)) origin.doubtful = true;
    }
    if (snapshot.timed_out) reconsider_logged_stalls(origins, graph);
  } else if (std::string sign = sign_of_movement(graph, origins, time); !sign.empty()) {
    // Members that ask for different things will never finish, whatever the others are doing.
    std::erase_if(origins, [](const Origin& origin) {
      return origin.kind != OriginKind::kMismatch || !origin.meetings.front()->channel->aligned;
    });
    if (origins.empty()) return {.reason = std::move(sign)};
    hang.at_rest = false;
  } else {
    hang.looks_ordinary = is_ordinary_moment(graph, origins, time);
  }
  drop_doubtful(origins);
  if (origins.empty() && snapshot.timed_out)
    return {.findings = {describe_bare_timeout(snapshot.gloo_timeout)}};
  if (origins.empty()) return {.reason = "the pending calls wait for nobody"};
  return {.findings = describe_origins(hang, origins)};
}

}  // namespace lockstep::hang
