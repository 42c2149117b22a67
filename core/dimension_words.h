#pragma once

#include <string_view>

#include "core/traffic.h"

namespace lockstep {

// What a group's description says that it serves: "mesh_dp_shard", "EXPERT_TENSOR_PARALLEL_GROUP". The
// spelling of each dimension that this can return stands for itself.
Dimension described_dimension(std::string_view description);

}  // namespace lockstep
