#include "stages/align/pair_fit.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/algorithms.h"
#include "core/statistics.h"

namespace lockstep::align {
namespace {

// NTP slews a clock by at most 500 ppm. A steeper trend is the job's doing.
constexpr double kSteepestDrift = 1e-3;
// One sighting in this many may be a wrong match without moving the bounds.
constexpr size_t kSightingsPerOutlier = 20;

std::vector<double> end_differences(std::span<const Sighting> sightings, double drift) {
  return project(sightings, [drift](const Sighting& seen) {
    return as_double(seen.second.end - seen.first.end) - (drift * as_double(seen.first.end));
  });
}

// A call that comes once a step is seen only a few times. The median of all slopes between those counts as
// drift if it accounts for most of their scatter.
double drift_of_few(std::span<const Sighting> in_order) {
  constexpr size_t kLeastSightings = 5;
  constexpr double kLeastGain = 4;
  if (in_order.size() < kLeastSightings) return 0;
  const std::vector<double> differences = end_differences(in_order, 0);
  std::vector<double> slopes;
  for (size_t i = 0; i < in_order.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const Nanos run = std::max(1ns, abs(in_order[i].first.end - in_order[j].first.end));
      slopes.push_back((differences[i] - differences[j]) / as_double(run));
    }
  }
  const double slope = median(std::move(slopes));
  const double left = robust_sigma(end_differences(in_order, slope));
  const bool explains = robust_sigma(differences) > std::max(kLeastGain * left, as_double(kEndResolution));
  return explains && std::abs(slope) < kSteepestDrift ? slope : 0;
}

// The slope between the medians of the first and last thirds, or 0 if noise could explain it.
double significant_drift(std::span<const Sighting> in_order) {
  const size_t third = in_order.size() / 3;
  if (third < 4) return drift_of_few(in_order);
  const auto middle_time = [](std::span<const Sighting> part) {
    return median(project(part, [](const Sighting& seen) { return as_double(seen.first.end); }));
  };
  const double run = middle_time(in_order.last(third)) - middle_time(in_order.first(third));
  const double rise =
      median(end_differences(in_order.last(third), 0)) - median(end_differences(in_order.first(third), 0));
  if (std::abs(rise) >= kSteepestDrift * run || std::abs(rise) <= as_double(kEndResolution)) return 0;

  // The difference of two medians has a standard error of 1.8 sigma / sqrt(n); we ask for three of those.
  const double noise = 5.4 * robust_sigma(end_differences(in_order, rise / run)) / std::sqrt(third);
  return std::abs(rise) > noise ? rise / run : 0;
}

}  // namespace

PairFit fit_pair(std::vector<Sighting> sightings) {
  std::ranges::sort(sightings);
  PairFit fit;
  fit.line.drift = significant_drift(sightings);
  const std::vector<double> differences = end_differences(sightings, fit.line.drift);
  fit.line.offset_ns = median(differences);
  fit.scatter = round_nanos(robust_sigma(differences));

  std::vector<double> start_differences;
  std::vector<Nanos> floors;
  std::vector<Nanos> ceilings;
  for (const Sighting& seen : sightings) {
    const Interval second = seen.second.shifted(-fit.line.at(seen.first.end));
    start_differences.push_back(as_double(second.begin - seen.first.begin));
    floors.push_back(second.begin - seen.first.end);
    ceilings.push_back(second.end - seen.first.begin);
  }
  fit.start_scatter = round_nanos(robust_sigma(std::move(start_differences)));
  std::ranges::sort(floors, std::greater());
  std::ranges::sort(ceilings);
  fit.lowest = floors[sightings.size() / kSightingsPerOutlier];
  fit.highest = ceilings[sightings.size() / kSightingsPerOutlier];
  return fit;
}

PairFit fit_messages(std::vector<Sighting> sent, std::vector<Sighting> received) {
  std::ranges::sort(sent);
  std::ranges::sort(received);
  PairFit fit;
  fit.line.drift = significant_drift(sent.size() >= received.size() ? sent : received);

  // The ends are closest where the receiver was already waiting.
  constexpr double kPromptShare = 0.2;
  const auto ends_apart = [&](std::span<const Sighting> messages, double fraction) {
    return quantile(end_differences(messages, fit.line.drift), fraction);
  };
  const double at_most =
      sent.empty() ? ends_apart(received, 1 - kPromptShare) : ends_apart(sent, kPromptShare);
  const double at_least = received.empty() ? at_most : ends_apart(received, 1 - kPromptShare);
  fit.line.offset_ns = (at_most + at_least) / 2;
  fit.scatter = round_nanos(std::abs(at_most - at_least) / 2);

  // No receive ends before its send starts.
  const auto slack = [&](std::span<const Sighting> messages, bool first_sends) {
    return round_nanos(quantile(project(messages,
                                        [&](const Sighting& seen) {
                                          const Interval second =
                                              seen.second.shifted(-fit.line.at(seen.first.end));
                                          return as_double(first_sends ? second.end - seen.first.begin
                                                                       : seen.first.end - second.begin);
                                        }),
                                1.0 / kSightingsPerOutlier));
  };
  fit.highest = sent.empty() ? abs(slack(received, false)) : slack(sent, true);
  fit.lowest = received.empty() ? -abs(fit.highest) : -slack(received, false);
  return fit;
}

}  // namespace lockstep::align
