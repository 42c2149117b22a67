#pragma once

#include <cstdint>

namespace lockstep::probes::nccl {

// Opens the ring. NCCL knows ranks only within a communicator, so the job's come from the launcher's
// variables, or else from this communicator. Returns whether there is a ring.
bool open_ring(uint64_t communicator_id, int size, int place);

}  // namespace lockstep::probes::nccl
