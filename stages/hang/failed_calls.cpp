#include "stages/hang/failed_calls.h"

#include <set>

#include "stages/hang/channels.h"

namespace lockstep::hang {
namespace {

bool ends_in(const Standing& standing, const Lane& lane) {
  return standing.pending_calls == 0 && standing.groups[lane.group].group.backend == Backend::kHost &&
         !lane.calls.empty() && lane.calls.back().position == standing.last_position;
}

// Reopens the rank's last call, if it was Gloo's and `has_failed(lane)`.
void reopen_last_call(Standing& standing, Nanos timed_out_after, auto has_failed) {
  for (Lane& lane : standing.lanes) {
    if (!ends_in(standing, lane) || !has_failed(lane)) continue;
    KeptCall& last = lane.calls.back();
    last.state = CallState::kEnqueued;
    last.at_front = true;
    last.timed_out_after = timed_out_after;
    lane.finished = last.sequence - 1;
    standing.pending_calls = 1;
  }
}

}  // namespace

void reopen_timed_out_calls(std::span<Standing> standings, Nanos timeout) {
  std::set<std::pair<std::string, int64_t>> survived;
  for (const Standing& standing : standings) {
    for (const Lane& lane : standing.lanes) {
      for (const KeptCall& call : lane.calls) {
        if (call.position < standing.last_position)
          survived.emplace(standing.groups[lane.group].group.name, call.sequence);
      }
    }
  }
  for (Standing& standing : standings) {
    reopen_last_call(standing, timeout, [&](const Lane& lane) {
      return !survived.contains({standing.groups[lane.group].group.name, lane.calls.back().sequence});
    });
  }
}

void reopen_broken_calls(std::span<Standing> standings, int32_t world_size) {
  const auto waits = [](const Standing& standing) { return standing.pending_calls > 0; };
  if (std::ssize(standings) == world_size || std::ranges::none_of(standings, waits)) return;
  std::set<const Lane*> broken;
  for (const Channel& channel : join_lanes(standings, world_size)) {
    if (channel.unheard.empty()) continue;
    for (const Seat& seat : channel.seats) {
      if (seat.lane != nullptr && ends_in(*seat.standing, *seat.lane)) {
        broken.insert(seat.lane);
      } else if (channel.group.name != kWorldGroup || seat.finished() < seat.entered()) {
        return;
      }
    }
  }
  for (Standing& standing : standings)
    reopen_last_call(standing, 0ns, [&](const Lane& lane) { return broken.contains(&lane); });
}

}  // namespace lockstep::hang
