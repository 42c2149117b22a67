#include "stages/hang/waiting_time.h"

#include "core/statistics.h"

namespace lockstep::hang {
namespace {

constexpr Nanos kShortestHang = 10s;
constexpr Nanos kShortestHangWithoutHistory = 1min;
constexpr int kTimesLongestGap = 10;
// Ranks whose calls are further apart are not placed against each other; sums of offsets could overflow.
constexpr Nanos kLargestOffset = 1h;

struct Link {
  TraceRank to;
  Nanos ahead{};  // how far that rank's clock is
};

std::optional<Nanos> offset_between(const Lane& from, const Lane& to) {
  std::vector<double> differences;
  for (const KeptCall& call : from.calls) {
    const KeptCall* other = to.find(call.sequence);
    if (other == nullptr || call.created == 0ns || other->created == 0ns) continue;
    if (std::chrono::abs(other->created - call.created) < kLargestOffset)
      differences.push_back(as_double(other->created - call.created));
  }
  return differences.empty() ? std::nullopt : std::optional(round_nanos(median(std::move(differences))));
}

std::map<TraceRank, std::vector<Link>> link_clocks(std::span<const Channel> channels) {
  std::map<TraceRank, std::vector<Link>> links;
  for (const Channel& channel : channels) {
    const Seat* first = nullptr;
    for (const Seat& seat : channel.seats) {
      if (channel.traffic != Traffic::kCollectives || seat.lane == nullptr || seat.lane->calls.empty())
        continue;
      if (first == nullptr) {
        first = &seat;
      } else if (const auto ahead = offset_between(*first->lane, *seat.lane)) {
        links[first->rank()].push_back({seat.rank(), *ahead});
        links[seat.rank()].push_back({first->rank(), -*ahead});
      }
    }
  }
  return links;
}

}  // namespace

WaitingTime::WaitingTime(std::span<const Standing> standings, std::span<const Channel> channels) {
  std::map<TraceRank, std::vector<Link>> links = link_clocks(channels);
  std::map<TraceRank, Nanos> last_seen;
  for (const Standing& standing : standings) last_seen[standing.rank] = standing.last_seen;
  std::map<TraceRank, Nanos> unvisited = last_seen;

  while (!unvisited.empty()) {
    std::vector<Link> linked;
    Nanos latest{};
    Nanos latest_shifted{};
    const auto visit = [&](Link link) {
      const auto node = unvisited.extract(link.to);
      if (node.empty()) return;
      linked.push_back(link);
      latest = std::max(latest, node.mapped());
      latest_shifted = std::max(latest_shifted, node.mapped() - link.ahead);
    };
    visit({unvisited.begin()->first});
    for (size_t next = 0; next < linked.size();) {
      const Link from = linked[next++];
      for (const Link& link : links[from.to]) visit({link.to, from.ahead + link.ahead});
    }
    for (const Link& link : linked) {
      now_[link.to] = std::min(latest, latest_shifted + link.ahead);
      const bool is_latest = last_seen.at(link.to) >= std::max(latest, latest_shifted + link.ahead);
      if (is_latest && linked.size() > 1) latest_.insert(link.to);
    }
  }
}

Nanos WaitingTime::by_own_record(const Standing& standing, const RecordedCall& call) {
  return std::max(call.timed_out_after, call.created == 0ns ? 0ns : standing.last_seen - call.created);
}

Nanos WaitingTime::by_all_records(const Standing& standing, const RecordedCall& call) const {
  return std::max(by_own_record(standing, call),
                  call.created == 0ns ? 0ns : now_.at(standing.rank) - call.created);
}

Nanos WaitingTime::since_last_call(const Standing& standing) const {
  return by_all_records(standing, {.created = standing.last_call});
}

bool is_overdue(Nanos waited, const Standing& standing, const KeptCall& call) {
  if (call.timed_out_after > 0ns || (call.timeout > 0ns && waited >= call.timeout)) return true;
  if (call.overtaken) return false;  // a receive may be posted long before it is needed
  if (standing.longest_gap == 0ns) return waited >= kShortestHangWithoutHistory;
  return waited >= kShortestHang && waited / kTimesLongestGap >= standing.longest_gap;
}

}  // namespace lockstep::hang
