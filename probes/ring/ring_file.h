#pragma once

#include "probes/ring/layout.h"

namespace lockstep::probes {

// A ring that stays mapped and locked until the process ends, since other threads may record during exit.
// Null if there is no folder for it, or no room.
Ring* create_ring(int32_t rank, int32_t world_size, const char* launch);

}  // namespace lockstep::probes
