#include "whatif/network/line_fit.h"

#include <cmath>

#include "core/algorithms.h"
#include "core/statistics.h"

namespace lockstep::whatif {
namespace {

constexpr int kRounds = 12;
constexpr double kLeastSpread = 4;  // of the bytes for each hop
// Smaller errors weigh alike, which keeps the rounds stable.
constexpr double kNoise = 0.02;
// Neither term may vanish, or no factor could change it.
constexpr double kLeastShare = 1e-3;

// With that latency, the bandwidth at which most points fit.
Link with_latency(std::span<const Point> points, double latency) {
  std::vector<double> rates;
  const double largest = std::ranges::max(points, {}, &Point::bytes).bytes;
  for (const Point& point : points) {
    if (point.bytes * kLeastSpread >= largest)
      rates.push_back(std::max(point.bytes, 1.0) /
                      std::max(point.seconds - (point.hops * latency), kLeastShare * point.seconds));
  }
  return {latency, median(std::move(rates))};
}

}  // namespace

Link fit_line(std::span<const Point> points, double usual_latency) {
  const auto [least, most] =
      std::ranges::minmax(project(points, [](const Point& point) { return point.bytes / point.hops; }));
  const std::vector<double> per_hop =
      project(points, [](const Point& point) { return point.seconds / point.hops; });
  const double shortest = std::ranges::min(per_hop);
  Link link = with_latency(points, std::min(usual_latency, shortest / 2));
  if (most <= kLeastSpread * least) return link;

  for (int round = 0; round < kRounds; ++round) {
    double hh = 0, hb = 0, bb = 0, h1 = 0, b1 = 0;
    for (const Point& point : points) {
      const double weight = 1 / std::max(kNoise, std::abs(point.error(link)));
      const double hops = point.hops / point.seconds;
      const double bytes = point.bytes / point.seconds;
      hh += weight * hops * hops;
      hb += weight * hops * bytes;
      bb += weight * bytes * bytes;
      h1 += weight * hops;
      b1 += weight * bytes;
    }
    const double determinant = (hh * bb) - (hb * hb);
    const double latency = ((h1 * bb) - (b1 * hb)) / determinant;
    const double slowness = ((b1 * hh) - (h1 * hb)) / determinant;
    if (latency > 0 && slowness > 0) {
      link = {latency, 1 / slowness};
    } else {
      link = with_latency(points, slowness > 0 ? kLeastShare * shortest : median(per_hop));
    }
  }
  link.is_latency_fitted = true;
  return link;
}

}  // namespace lockstep::whatif
