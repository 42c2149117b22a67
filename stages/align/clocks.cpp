#include "stages/align/clocks.h"

#include <algorithm>
#include <cmath>
#include <queue>

#include "core/algorithms.h"
#include "core/messages.h"

namespace lockstep::align {
namespace {

constexpr size_t kSightingsPerEdge = 256;

struct EdgeId {
  ClockId first;
  ClockId second;

  auto operator<=>(const EdgeId&) const = default;
};

// Who the sighting's first rank was.
enum class Part : uint8_t { kMember, kSender, kReceiver };

struct EdgeSighting {
  EdgeId edge;
  Part part = Part::kMember;
  CollectiveKey key;
  Sighting sighting;
};

struct Edge {
  EdgeId id;
  ClockLine line;
  Nanos error{};
  Nanos doubt{};  // how wrong the line could be at worst; decides between paths
};

ClockId clock_of(const CallRecord& record) { return {record.capture, record.rank}; }

void add_sightings(std::span<const CallRecord> members, const Roster& roster,
                   std::vector<EdgeSighting>& sightings) {
  std::map<std::string_view, const CallRecord*> first_on_host;
  for (const CallRecord& member : members) {
    const CallRecord* anchor = &members.front();
    if (const std::string_view host = roster.host_of(member.rank); !host.empty()) {
      const auto [entry, is_first] = first_on_host.try_emplace(host, &member);
      if (!is_first) anchor = entry->second;
    }
    if (anchor == &member) continue;
    sightings.push_back(
        {{clock_of(*anchor), clock_of(member)}, Part::kMember, member.key, {anchor->span, member.span}});
  }
}

void add_message(Members ends, std::vector<EdgeSighting>& sightings) {
  const EdgeId edge{clock_of(ends[0]), clock_of(ends[1])};
  const Sighting sighting{ends[0].span, ends[1].span};
  // A kernel that both sends and receives is evidence of both directions.
  if (!ends[1].sends) sightings.push_back({edge, Part::kSender, ends[0].key, sighting});
  if (!ends[0].sends) sightings.push_back({edge, Part::kReceiver, ends[0].key, sighting});
}

// Keeps the lowest keys of each edge and part: a random sample, and the same one however the sightings are
// spread.
std::vector<EdgeSighting> sample(std::vector<EdgeSighting> sightings) {
  std::ranges::sort(sightings, {},
                    [](const EdgeSighting& seen) { return std::tuple(seen.edge, seen.part, seen.key); });
  auto kept = sightings.begin();
  for (const auto edge :
       chunks_by(sightings, [](const EdgeSighting& seen) { return std::pair(seen.edge, seen.part); })) {
    for (const EdgeSighting& seen : edge.first(std::min(edge.size(), kSightingsPerEdge))) *kept++ = seen;
  }
  sightings.erase(kept, sightings.end());
  return sightings;
}

// Whether two clocks may be taken for the same. On one host the ends have to disagree by a good part of the
// calls' length as well, because in a slow ring some members always finish early.
bool shows_no_offset(const PairFit& fit, Nanos offset, bool same_host) {
  if (-offset < fit.lowest - kEndResolution || -offset > fit.highest + kEndResolution) return false;
  const Nanos noise = std::max(kEndResolution, fit.scatter);
  if (same_host) return abs(offset) <= std::max(3 * noise, (fit.highest - fit.lowest) / 8);
  return fit.line.drift == 0 && abs(offset) <= noise;
}

Edge fit_edge(std::span<const EdgeSighting> seen, const Roster& roster) {
  const EdgeId id = seen.front().edge;
  std::map<Part, std::vector<Sighting>> by_part;
  for (const EdgeSighting& one : seen) by_part[one.part].push_back(one.sighting);
  const bool from_messages = !by_part.contains(Part::kMember);
  const PairFit fit = from_messages ? fit_messages(by_part[Part::kSender], by_part[Part::kReceiver])
                                    : fit_pair(by_part[Part::kMember]);
  const std::string_view host = roster.host_of(id.first.rank);
  const bool same_host = !host.empty() && host == roster.host_of(id.second.rank);

  Edge edge{.id = id, .line = fit.line, .error = std::max(kEndResolution, fit.scatter)};
  edge.doubt = edge.error + (abs(fit.highest - fit.lowest) / 2);
  if (from_messages) edge.doubt += 1min;
  if (!fit.is_causal()) {
    edge.error += abs(fit.highest - fit.lowest) / 2;
    edge.doubt += 1h;  // a last resort
  } else if (shows_no_offset(fit, fit.line.at(seen.front().sighting.first.end), same_host)) {
    edge.line = {};
    if (same_host) edge.error = edge.doubt = 0ns;
  } else {
    edge.line.offset_ns += as_double(std::min(std::max(0ns, fit.lowest), fit.highest));
  }
  return edge;
}

// The same comparison, made from the other end.
Edge reversed(const Edge& edge) {
  const double rate = 1 + edge.line.drift;
  return {{edge.id.second, edge.id.first},
          {-edge.line.offset_ns / rate, -edge.line.drift / rate},
          edge.error,
          edge.doubt};
}

Clock follow(const Clock& from, const Edge& edge) {
  const double rate = 1 + edge.line.drift;
  return {.id = edge.id.second,
          .reference = from.reference,
          .ahead = {(from.ahead.offset_ns * rate) + edge.line.offset_ns,
                    (from.ahead.drift * rate) + edge.line.drift},
          .error = round_nanos(std::hypot(as_double(from.error), as_double(edge.error)))};
}

// Dijkstra's algorithm from the lowest clock of each connected part.
std::vector<Clock> solve_graph(std::vector<Edge> edges) {
  append(edges, project(edges, reversed));
  std::ranges::sort(edges, {},
                    [](const Edge& edge) { return std::tuple(edge.id, edge.doubt, edge.line.offset_ns); });

  std::map<ClockId, Clock> solved;
  using Path = std::pair<Nanos, size_t>;  // total doubt, last edge
  std::priority_queue<Path, std::vector<Path>, std::greater<>> frontier;
  const auto settle = [&](const Clock& clock, Nanos doubt) {
    if (!solved.try_emplace(clock.id, clock).second) return;
    for (const Edge& edge :
         std::ranges::equal_range(edges, clock.id, {}, [](const Edge& e) { return e.id.first; })) {
      frontier.emplace(doubt + edge.doubt, &edge - edges.data());
    }
  };
  for (const Edge& start : edges) {
    settle({.id = start.id.first, .reference = start.id.first}, 0ns);
    while (!frontier.empty()) {
      const auto [doubt, last] = frontier.top();
      frontier.pop();
      settle(follow(solved.at(edges[last].id.first), edges[last]), doubt);
    }
  }
  return project(solved, [](const auto& entry) { return entry.second; });
}

// Whether a collective ends somewhere before it has begun everywhere, or a message arrives before it is sent.
bool is_impossible(Members members, const Clocks& clocks) {
  const bool is_message = members.size() == 2 && members[0].sends != members[1].sends;
  if (!is_message && !synchronizes(members.front().op)) return false;
  Nanos last_start = Nanos::min();
  Nanos first_end = Nanos::max();
  for (const CallRecord& member : members) {
    const Clock clock = clocks.of(clock_of(member));
    if (!is_message || member.sends) last_start = std::max(last_start, clock.corrected(member.span.begin));
    if (!is_message || !member.sends) first_end = std::min(first_end, clock.corrected(member.span.end));
  }
  return first_end + kTimestampJitter < last_start;
}

// Collective. Ranks that always end a collective late look like clocks that are ahead. Shorter calls give
// that away: they are possible as recorded, and not once corrected.
bool does_harm(Exchange& exchange, const Clocks& clocks, std::span<const Members> collectives) {
  constexpr int64_t kCallsPerHarmed = 100;
  constexpr int64_t kLeastGrowth = 20;
  const auto impossible_on = [&](const Clocks& tried) {
    const int64_t own =
        std::ranges::count_if(collectives, [&](Members members) { return is_impossible(members, tried); });
    return sum_everywhere(exchange, own);
  };
  const int64_t harmed = impossible_on(clocks);
  return harmed * kCallsPerHarmed > sum_everywhere(exchange, int64_t{std::ssize(collectives)}) &&
         harmed > kLeastGrowth * (impossible_on(Clocks()) + 1);
}

}  // namespace

Clock Clocks::of(ClockId id) const {
  const auto found = std::ranges::lower_bound(clocks_, id, {}, &Clock::id);
  return found != clocks_.end() && found->id == id ? *found : Clock{.id = id, .reference = id};
}

Nanos Clocks::largest_error() const {
  return clocks_.empty() ? 0ns : std::ranges::max(clocks_, {}, &Clock::error).error;
}

Clocks solve_clocks(Exchange& exchange, const Roster& roster, std::span<const Members> collectives) {
  size_t calls = 0;
  for (const auto members : collectives) calls += members.size();
  std::vector<EdgeSighting> sightings;
  sightings.reserve(calls);
  for (const auto members : collectives) {
    if (synchronizes(members.front().op)) add_sightings(members, roster, sightings);
    if (members.front().op == Op::kSendRecv) add_message(members, sightings);
  }
  sightings = sample(route(exchange, sample(std::move(sightings)), [&](const EdgeSighting& seen) {
    return owner_of(hash_combine(0, seen.edge.second.rank.value), exchange);
  }));

  std::vector<Edge> edges;
  for (const auto seen : chunks_by(sightings, &EdgeSighting::edge)) edges.push_back(fit_edge(seen, roster));
  std::vector<Clock> clocks = broadcast(exchange, solve_graph(gather(exchange, std::move(edges))));
  if (does_harm(exchange, Clocks(clocks), collectives)) {
    for (Clock& clock : clocks) clock.ahead = {};
  }
  return Clocks(std::move(clocks));
}

}  // namespace lockstep::align
