#pragma once

#include "whatif/program.h"

namespace lockstep::whatif {

// Joins each run of kernels that nothing else waits for, so that the size follows the number of calls. Names
// are lost. A run keeps three launches: its first, its last, and the last that held it up. So the replay is
// the same unless the host comes to hold up another.
Program coarsen(const Program& program);

}  // namespace lockstep::whatif
