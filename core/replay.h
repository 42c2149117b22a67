#pragma once

#include <string>
#include <vector>

#include "core/enum_names.h"
#include "core/units.h"

// What the main job keeps of replaying a few of a run's steps.
namespace lockstep {

// Beyond this error of the unchanged replay, its predictions come with a warning.
constexpr double kTolerableReplayError = 0.05;

// What can be turned up or down by a factor.
enum class Knob : uint8_t {
  kScaleUpBandwidth,
  kScaleOutBandwidth,
  kScaleUpLatency,
  kScaleOutLatency,
  kComputeSpeed
};
constexpr auto spellings(Knob) {
  return spelled("scale_up_bw", "scale_out_bw", "scale_up_lat", "scale_out_lat", "compute_speed");
}

struct SweepRow {
  Knob knob = Knob::kScaleUpBandwidth;
  double factor = 1;
  Nanos step{};

  void serialize(auto& archive) { archive(knob, factor, step); }
};

struct ReplaySummary {
  int32_t steps = 0;  // 0 if the run could not be replayed
  Nanos measured{};   // the mean of those steps
  Nanos replayed{};   // the same, from the unchanged replay
  std::string note;   // why there are no steps, or what was assumed
  std::vector<SweepRow> sweep;

  // Of a run with steps. Positive if the replay is too slow.
  [[nodiscard]] double error() const { return ratio(replayed - measured, measured); }
  void serialize(auto& archive) { archive(steps, measured, replayed, note, sweep); }
};

}  // namespace lockstep
