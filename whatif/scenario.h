#pragma once

#include <map>
#include <optional>

#include "core/replay.h"
#include "whatif/network/network.h"
#include "whatif/program.h"

namespace lockstep::whatif {

// What is to be different. The default is the run as it was.
struct Scenario {
  NetworkChange network;
  std::optional<int32_t> node_size;
  double compute_speed = 1;
  std::map<NameHash, double> kernel_speeds;  // on top of that
  RankSet mended;
  bool mends_all_transfers = false;
  bool evens_out_stages = false;
  bool is_balanced = false;

  // The factor that a knob sets.
  double& operator[](Knob knob) {
    switch (knob) {
      case Knob::kScaleUpBandwidth: return network.bandwidth.up;
      case Knob::kScaleOutBandwidth: return network.bandwidth.out;
      case Knob::kScaleUpLatency: return network.latency.up;
      case Knob::kScaleOutLatency: return network.latency.out;
      case Knob::kComputeSpeed: break;
    }
    return compute_speed;
  }
  bool operator==(const Scenario&) const = default;
};

}  // namespace lockstep::whatif
