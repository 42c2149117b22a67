#include "whatif/network/network.h"

#include <cmath>

#include "core/algorithms.h"
#include "core/statistics.h"
#include "whatif/network/line_fit.h"

namespace lockstep::whatif {
namespace {

// NVLink, and one 200 Gbit/s adapter for each device.
constexpr PerLevel<Link> kAssumed{{1e-6, 300e9}, {5e-6, 25e9}};

// The median of each operation, shape and quarter of an octave of sizes, so that a common call counts no more
// than a rare one.
std::vector<Observation> cells_of(std::span<const Observation> observations) {
  std::map<std::tuple<Op, Shape, int32_t>, std::vector<const Observation*>> alike;
  for (const Observation& one : observations) {
    if (one.seconds > 0 && one.message.shape.ranks > 1)
      alike[{one.message.op, one.message.shape, log_bucket(std::llround(one.message.bytes), 2)}].push_back(
          &one);
  }
  return project(alike, [](const auto& cell) {
    Observation middle = *cell.second.front();
    middle.message.bytes =
        median(project(cell.second, [](const Observation* one) { return one->message.bytes; }));
    middle.seconds = median(project(cell.second, &Observation::seconds));
    return middle;
  });
}

// Fits the links of one level, given the latency within nodes.
struct Fitter {
  Level level;
  double scale_up_latency;
  double usual_latency;

  [[nodiscard]] Point point(const Observation& cell, Algorithm algorithm) const {
    const Demand demand = demand_of(cell.message, algorithm);
    const double inner = level == Level::kScaleOut ? demand.hops.up * scale_up_latency : 0;
    return {demand.hops[level], demand.bytes[level], std::max(cell.seconds - inner, cell.seconds / 2)};
  }

  [[nodiscard]] Link fit(std::span<const Observation> cells, Algorithm algorithm) const {
    Link link = fit_line(project(cells, [&](const Observation& cell) { return point(cell, algorithm); }),
                         usual_latency);
    for (const Observation& cell : cells) {
      const PerLevel<double> bytes = demand_of(cell.message, algorithm).bytes;
      if (bytes.out > 0)
        link.least_scale_up_bandwidth =
            std::max(link.least_scale_up_bandwidth, link.bandwidth * bytes.up / bytes.out);
    }
    return link;
  }

  // No trace or benchmark says which algorithm ran. NCCL takes the faster, so small all-reduces go to the
  // tree and large ones to the ring. Nothing unless some such split explains the times clearly better than a
  // `ring` alone.
  [[nodiscard]] std::optional<std::pair<Link, Link>> fit_tree_and_ring(std::vector<Observation> cells,
                                                                       const Link& ring) const {
    constexpr size_t kLeastCells = 4;
    constexpr size_t kMostSplits = 12;
    constexpr double kClearlyBetter = 0.8;
    const auto error_of = [&](const std::optional<Link>& as_tree, const Link& as_ring) {
      double sum = 0;
      for (const Observation& cell : cells) {
        const double error = point(cell, Algorithm::kRing).error(as_ring);
        sum += std::abs(
            std::log1p(as_tree ? std::min(error, point(cell, Algorithm::kTree).error(*as_tree)) : error));
      }
      return sum;
    };
    std::ranges::stable_sort(
        cells, {}, [](const Observation& cell) { return cell.message.bytes / cell.message.shape.ranks; });
    std::optional<std::pair<Link, Link>> best;
    double least_error = kClearlyBetter * error_of(std::nullopt, ring);
    for (size_t small = kLeastCells; small + kLeastCells <= cells.size();
         small += 1 + (cells.size() / kMostSplits)) {
      const std::pair links(fit(std::span(cells).first(small), Algorithm::kTree),
                            fit(std::span(cells).subspan(small), Algorithm::kRing));
      if (const double error = error_of(links.first, links.second); error < least_error) {
        least_error = error;
        best = links;
      }
    }
    return best;
  }
};

}  // namespace

Network::Network(const Workload& card) : usual_(kAssumed) {
  const PerLevel<Workload::Number> stated{card.scale_up_bytes_per_second, card.scale_out_bytes_per_second};
  for (const Level level : kLevels) {
    if (stated[level]) usual_[level] = {kAssumed[level].latency, *stated[level], Source::kCard};
  }
}

void Network::fit(std::span<const Observation> observations, Source source) {
  const std::vector<Observation> cells = cells_of(observations);
  for (const Level level : kLevels) {
    std::vector<Observation> own = cells;
    std::erase_if(own, [level](const Observation& cell) { return cell.message.shape.level() != level; });
    if (!own.empty()) fit_level(level, own, source);
  }
}

void Network::fit_level(Level level, std::span<const Observation> cells, Source source) {
  Fitter fitter{level, usual_.up.latency, usual_[level].latency};
  const auto keep = [source](Link link, Link& place) { (place = link).source = source; };
  keep(fitter.fit(cells, Algorithm::kRing), usual_[level]);
  fitter.usual_latency = usual_[level].latency;

  std::erase_if(fitted_, [level](const auto& entry) { return std::get<Level>(entry.first) == level; });
  for (const auto alike : chunks_by(cells, [](const Observation& cell) { return cell.message.op; })) {
    const Op op = alike.front().message.op;
    Link ring = fitter.fit(alike, Algorithm::kRing);
    // Within a node the two have the same hops, so nothing tells them apart.
    if (op == Op::kAllReduce && level == Level::kScaleOut) {
      if (const auto both = fitter.fit_tree_and_ring({alike.begin(), alike.end()}, ring)) {
        keep(both->first, fitted_[{level, op, Algorithm::kTree}]);
        ring = both->second;
      }
    }
    keep(ring, fitted_[{level, op, Algorithm::kRing}]);
  }
}

const Link& Network::link(Level level, Op op, Algorithm algorithm) const {
  for (const Algorithm tried : {algorithm, Algorithm::kRing}) {
    if (const auto found = fitted_.find({level, op, tried}); found != fitted_.end()) return found->second;
  }
  return usual_[level];
}

double Network::time(const Message& message, Algorithm algorithm, const NetworkChange& change) const {
  const Demand demand = demand_of(message, algorithm);
  PerLevel<Link> links{link(Level::kScaleUp, message.op, algorithm),
                       link(Level::kScaleOut, message.op, algorithm)};
  if (message.shape.level() == Level::kScaleOut) {
    links.up.latency = usual_.up.latency;
    links.up.bandwidth = std::max(links.up.bandwidth, links.out.least_scale_up_bandwidth);
  }
  double latency = 0;
  double flow = 0;
  for (const Level level : kLevels) {
    latency += demand.hops[level] * links[level].latency * change.latency[level];
    flow = std::max(flow, demand.bytes[level] / (links[level].bandwidth * change.bandwidth[level]));
  }
  return latency + flow;
}

double Network::time(const Message& message, const NetworkChange& change) const {
  if (change.algorithm) return time(message, *change.algorithm, change);
  const double by_ring = time(message, Algorithm::kRing, change);
  if (!fitted_.contains({message.shape.level(), message.op, Algorithm::kTree})) return by_ring;
  return std::min(by_ring, time(message, Algorithm::kTree, change));
}

double Network::bytes_in(Message message, double seconds) const {
  constexpr double kProbe = 1e9;
  message.bytes = 0;
  const double latency = time(message, Algorithm::kRing, {});
  message.bytes = kProbe;
  const double flow = time(message, Algorithm::kRing, {}) - latency;
  return flow > 0 ? kProbe * std::max(0.0, seconds - latency) / flow : 0;
}

}  // namespace lockstep::whatif
