#include "probes/mpi_tuner/menu.h"

#include "probes/tuner/numeric_knob.h"
#include "probes/tuner/report.h"

namespace lockstep::probes::mpi_tuner {
namespace {

enum Place : uint8_t { kAlgorithm, kSegment, kFanOut };

constexpr uint64_t kSmallestSegment = 1 << 10;
constexpr uint64_t kLargestSegment = 4 << 20;
constexpr size_t kMostSegments = 4;

}  // namespace

Menu::Menu(const Collective& collective, int size_class, int ranks) : segments_{0}, fan_outs_{2} {
  for (const Algorithm& algorithm : collective.algorithms) {
    if (algorithm.suits(ranks)) algorithms_.push_back(algorithm);
  }
  // A ring cuts each member's share into segments, and a tree the whole message.
  const int64_t whole = tuner::fewest_bytes_in(size_class) / (&collective == &kAllReduce ? ranks : 1);
  for (auto bytes = std::min(std::bit_floor(static_cast<uint64_t>(whole) / 4), kLargestSegment);
       bytes >= kSmallestSegment && segments_.size() <= kMostSegments; bytes /= 4)
    segments_.insert(segments_.begin(), static_cast<int>(bytes));
  for (const int chains : {4, 8}) {
    if (chains < ranks) fan_outs_.push_back(chains);
  }
}

tuner::Space Menu::space() const {
  tuner::Knob algorithms{.name = kAlgorithmKnob};
  for (const Algorithm& algorithm : algorithms_) algorithms.values.emplace_back(algorithm.name);
  return {.knobs = {algorithms, tuner::numeric_knob(kSegmentKnob, segments_, segments_.size() - 1),
                    tuner::numeric_knob(kFanOutKnob, fan_outs_, 0)},
          .is_available = [menu = *this](const tuner::Setting& setting) {
            const Algorithm& algorithm = menu.algorithms_[setting.places[kAlgorithm]];
            return (algorithm.has(kSegments) || menu.segments_[setting.places[kSegment]] == 0) &&
                   (algorithm.has(kFansOut) || setting.places[kFanOut] == 0);
          }};
}

Method Menu::method_of(const tuner::Setting& setting) const {
  if (setting.is_default) return {};
  const Algorithm& algorithm = algorithms_[setting.places[kAlgorithm]];
  return {.algorithm = algorithm.number,
          .fan_out = algorithm.has(kFansOut) ? fan_outs_[setting.places[kFanOut]] : 0,
          .segment_bytes = segments_[setting.places[kSegment]]};
}

}  // namespace lockstep::probes::mpi_tuner
