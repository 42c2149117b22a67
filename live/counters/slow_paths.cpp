// Joins the two ends of each TCP connection into edges between ranks, and looks for the rank or host that the
// slow edges have in common. An edge is slow if data keeps waiting for it, its receiver keeps up, and it
// drains far more slowly than edges of its kind elsewhere. A link that is throttled one way slows the edges
// of both ways, since acknowledgements queue behind its data; that is what tells the two ends apart in a
// ring.

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <unordered_map>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "core/statistics.h"
#include "live/counters/slow_links.h"

namespace lockstep::live {
namespace {

constexpr Nanos kLasting = 700ms;
// If either end of an edge may be at fault, their other edges get this long to show which.
constexpr Nanos kLastingInDoubt = 1500ms;
// How many times faster a healthy edge has to be.
constexpr double kContrast = 4;
// An edge that was never seen backed up may yet have been, for about this share of the time.
constexpr double kUnseenShare = 0.025;
// A receiver that does not read also holds back acknowledgements, and then has all that is in flight unread.
constexpr double kMostUnreadShare = 0.55;
// Edges with less of a slow one's traffic than this say nothing of speed.
constexpr double kLeastTrafficShare = 0.125;
// Of the time for which slow edges are backed up, what the suspects may leave unexplained.
constexpr double kMostUnexplained = 0.25;

struct End {
  TraceRank rank;
  std::string_view host;
  bool is_shaped = false;  // a shaper holds back what it sends
  const Flow* flow = nullptr;
};

struct Edge {
  End from;
  End to;
  bool is_slow = false;

  [[nodiscard]] double share() const { return from.flow->backed_up_share; }
  [[nodiscard]] double traffic() const { return from.flow->sent_rate; }
  // In bytes/s, while it has something to carry.
  [[nodiscard]] double speed() const { return traffic() / std::max(share(), kUnseenShare); }
  // The part of share() that its receiver does not explain.
  [[nodiscard]] double path_share() const {
    return share() * std::max(0.0, 1 - (to.flow->unread_bytes / std::max(1.0, from.flow->flying_bytes)));
  }
  // TCP keeps data back while its own host's queue is full, so what it has let go waits further on.
  [[nodiscard]] const End& end_of_queue() const {
    return from.flow->flying_bytes >= 0.25 * from.flow->queued_bytes ? to : from;
  }
  [[nodiscard]] bool leaves_host() const { return from.host != to.host; }
  [[nodiscard]] bool is_read() const {
    return to.flow->unread_bytes < kMostUnreadShare * from.flow->flying_bytes;
  }
  [[nodiscard]] bool is_strained() const { return from.flow->strained_for >= kLasting && is_read(); }
  [[nodiscard]] bool is_yardstick_for(const Edge& slow) const {
    return leaves_host() == slow.leaves_host() && traffic() >= kLeastTrafficShare * slow.traffic();
  }
};

// One rank's link, or with kNoRank the link that a host's ranks share.
struct Suspect {
  std::string_view host;
  TraceRank rank;

  auto operator<=>(const Suspect&) const = default;
  [[nodiscard]] bool has(const End& end) const {
    return rank == kNoRank ? end.host == host : end.rank == rank;
  }
  [[nodiscard]] bool carries(const Edge& edge) const { return has(edge.from) != has(edge.to); }
};

bool is_shaped(const History& history) {
  constexpr double kLeastWaitRate = 10;
  return std::ranges::any_of(history.ports(), [&](const PortLoad& port) {
    return !port.latest.is_infiniband && port.wait_rate >= kLeastWaitRate &&
           history.heard() - port.seen < kLongestIdleLink;
  });
}

std::vector<Edge> join_ends(const JobHistory& job, const Roster& roster, Nanos now) {
  // Shaping that most ranks have, or that they share, singles out none of them.
  const size_t shaped = std::ranges::count_if(job, [](const auto& entry) { return is_shaped(entry.second); });
  const bool is_shaping_rare = 2 * shaped <= job.size();

  std::vector<Edge> edges;
  std::unordered_map<uint64_t, End> first_ends;
  for (const auto& [rank, history] : job) {
    End end{.rank = rank, .host = roster.host_of(rank), .is_shaped = is_shaping_rare && is_shaped(history)};
    for (const Flow& flow : history.flows()) {
      if (now - flow.seen > kLongestIdleLink) continue;
      end.flow = &flow;
      const End& other = first_ends.try_emplace(flow.latest.id, end).first->second;
      if (other.rank == rank) continue;
      edges.push_back({.from = end, .to = other});
      edges.push_back({.from = other, .to = end});
    }
  }
  return edges;
}

// Of the edges between hosts, or of those within them.
void mark_slow(std::span<Edge> edges, bool leaves_host) {
  std::vector<Edge*> strained;
  for (Edge& edge : edges) {
    if (edge.leaves_host() == leaves_host && edge.is_strained()) strained.push_back(&edge);
  }
  if (strained.empty()) return;
  const Edge& busiest = *std::ranges::max(strained, {}, &Edge::traffic);
  std::vector<double> speeds;
  for (const Edge& edge : edges) {
    if (edge.is_yardstick_for(busiest)) speeds.push_back(edge.speed());
  }
  // The best tenth, since in a small job most edges may touch the slow link.
  const auto good = speeds.begin() + (std::ssize(speeds) / 10);
  std::ranges::nth_element(speeds, good, std::greater());
  for (Edge* edge : strained) edge->is_slow = edge->from.is_shaped || kContrast * edge->speed() <= *good;
}

double slow_weight(std::span<const Edge> edges) {
  double weight = 0;
  for (const Edge& edge : edges) weight += edge.is_slow ? edge.share() : 0;
  return weight;
}

// What speaks against one suspect.
class Case {
 public:
  // The suspect must carry a slow edge.
  Case(Suspect suspect, std::span<const Edge> edges) : suspect_(suspect) {
    std::vector<const Edge*> others;
    for (const Edge& edge : edges) {
      if (suspect.carries(edge)) (edge.is_slow ? slow_ : others).push_back(&edge);
    }
    std::ranges::stable_sort(slow_, std::greater(),
                             [](const Edge* edge) { return edge->share() * edge->traffic(); });
    const bool sends = suspect.has(worst().from);
    for (const Edge* edge : slow_) {
      is_shaped_ |= edge->from.is_shaped && suspect.has(edge->from);
      // Edges that share a link each get a part of it.
      if (suspect.has(edge->from) == sends) speed_ += edge->traffic() / worst().share();
    }
    for (const Edge* edge : others) {
      if (!edge->is_yardstick_for(worst())) continue;
      is_cleared_ |= suspect.has(edge->from) == sends && edge->speed() >= kContrast * speed_;
      other_backlog_ += edge->path_share();
    }

    std::vector<double> speeds;
    for (const Edge& edge : edges) {
      if (!suspect.carries(edge) && edge.is_yardstick_for(worst())) speeds.push_back(edge.speed());
    }
    if (!speeds.empty()) usual_speed_ = median(std::move(speeds));
  }

  [[nodiscard]] const Suspect& suspect() const { return suspect_; }
  [[nodiscard]] bool holds() const {
    return (is_shaped_ || usual_speed_ >= kContrast * speed_) &&
           (!rival_ || worst().from.flow->strained_for >= kLastingInDoubt);
  }
  // Takes note of a weaker case that covers the same edges, unless the facts rule it out.
  void weigh_against(const Case& other) {
    if (other.suspect_.rank != kNoRank && !suspect_.has({other.suspect_.rank, other.suspect_.host}) &&
        other.is_shaped_ == is_shaped_ && other.is_cleared_ == is_cleared_)
      rival_ = other.suspect_.rank;
  }
  // Orders suspects that carry equally many slow edges, such as the two ends of one.
  [[nodiscard]] auto strength() const {
    return std::tuple(is_shaped_, !is_cleared_, std::floor(other_backlog_ / (2 * kUnseenShare)),
                      suspect_.has(worst().end_of_queue()), suspect_.rank != kNoRank);
  }

  [[nodiscard]] SlowLink report() const {
    constexpr size_t kEdgesShown = 8;
    std::vector<TraceRank> ranks;
    nlohmann::json shown;
    for (const Edge* edge : slow_) {
      ranks.push_back(suspect_.has(edge->from) ? edge->from.rank : edge->to.rank);
      if (shown.size() < kEdgesShown) shown.push_back(describe(*edge));
    }
    sort_unique(ranks);

    std::string symptom = fmt::format("data waits for it {:.0f}% of the time and moves at {}/s",
                                      100 * worst().share(), size_of(speed_));
    nlohmann::json evidence{
        {"slow_connections", shown}, {"link_bytes_per_s", whole(speed_)}, {"shaped_on_host", is_shaped_}};
    if (usual_speed_ > speed_) {
      symptom += fmt::format(", against {}/s or more elsewhere", size_of(usual_speed_));
      evidence["usual_bytes_per_s"] = whole(usual_speed_);
    }
    if (is_shaped_) symptom += "; a queueing discipline on its host holds packets back";
    if (rival_) symptom += fmt::format("; the fault may also be at the other end, rank {}", rival_->value);
    return {.ranks = RankSet(std::move(ranks)),
            .confidence = rival_ ? 0.6 : 0.9,
            .excess_share = 1 - (speed_ / std::max(usual_speed_, kContrast * speed_)),
            .symptom = std::move(symptom),
            .evidence = json_line(evidence)};
  }

 private:
  [[nodiscard]] const Edge& worst() const { return *slow_.front(); }
  static std::string size_of(double bytes) { return format_size(ByteCount(whole(bytes))); }
  static nlohmann::json describe(const Edge& edge) {
    return {{"from", edge.from.rank.value},
            {"to", edge.to.rank.value},
            {"backed_up_share", rounded(edge.share())},
            {"bytes_per_s", whole(edge.traffic())},
            {"round_trip_s", seconds(edge.from.flow->latest.round_trip)},
            {"retransmits_per_s", rounded(edge.from.flow->retransmit_rate)}};
  }

  Suspect suspect_;
  std::vector<const Edge*> slow_;  // those that hold up the most data first
  double speed_ = 0;               // of its link, in the direction of the worst edge
  double usual_speed_ = 0;         // of edges elsewhere; 0 if there is none to compare with
  double other_backlog_ = 0;       // the sum of the shares of its edges that do not count as slow
  std::optional<TraceRank> rival_;
  bool is_shaped_ = false;
  bool is_cleared_ = false;  // another of its edges is fast in that direction
};

// The case against the suspect that carries the most slow edges. There must be one.
Case strongest_case(std::span<const Edge> edges) {
  std::map<Suspect, int> counts;
  for (const Edge& edge : edges) {
    if (!edge.is_slow) continue;
    for (const End& end : {edge.from, edge.to}) {
      ++counts[{end.host, end.rank}];
      if (edge.leaves_host()) ++counts[{end.host, kNoRank}];
    }
  }
  const auto top = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  // Its rivals are the ends of any one of its slow edges, and their hosts.
  const Edge& first = *std::ranges::find_if(
      edges, [&](const Edge& edge) { return edge.is_slow && top->first.carries(edge); });
  std::vector<Case> cases;
  for (const End& end : {first.from, first.to}) {
    for (const Suspect suspect : {Suspect{end.host, end.rank}, Suspect{end.host, kNoRank}}) {
      if (counts[suspect] == top->second && suspect.carries(first)) cases.emplace_back(suspect, edges);
    }
  }
  Case strongest = *std::ranges::max_element(cases, {}, &Case::strength);
  for (const Case& other : cases) strongest.weigh_against(other);
  return strongest;
}

}  // namespace

std::vector<SlowLink> find_slow_paths(const JobHistory& job, const Roster& roster, Nanos now) {
  const auto has_strain = [](const auto& entry) {
    return std::ranges::any_of(entry.second.flows(),
                               [](const Flow& flow) { return flow.strained_for >= kLasting; });
  };
  if (std::ranges::none_of(job, has_strain)) return {};

  std::vector<Edge> edges = join_ends(job, roster, now);
  for (const bool leaves_host : {false, true}) mark_slow(edges, leaves_host);
  const double negligible = kMostUnexplained * slow_weight(edges);
  std::vector<SlowLink> links;
  for (size_t tried = 0; slow_weight(edges) > negligible; ++tried) {
    if (tried == most_slow_links(job.size())) return {};
    const Case found = strongest_case(edges);
    if (found.holds()) links.push_back(found.report());
    std::erase_if(edges, [&](const Edge& edge) { return found.suspect().carries(edge); });
  }
  return links;
}

}  // namespace lockstep::live
