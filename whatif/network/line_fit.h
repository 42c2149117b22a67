#pragma once

#include <span>

#include "whatif/network/network.h"

namespace lockstep::whatif {

// seconds = hops * latency + bytes / bandwidth
struct Point {
  double hops = 0;
  double bytes = 0;
  double seconds = 0;

  // As a share of its time.
  [[nodiscard]] double error(const Link& link) const {
    return (((hops * link.latency) + (bytes / link.bandwidth)) / seconds) - 1;
  }
};

// Of at least one point, by least absolute relative error: sizes span many decades, and a job on a shared
// fabric has bad moments. If the points cannot tell latency from bandwidth, that is the `usual_latency` at
// most.
Link fit_line(std::span<const Point> points, double usual_latency);

}  // namespace lockstep::whatif
