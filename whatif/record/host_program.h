#pragma once

#include "stages/timeline/timeline.h"
#include "whatif/program.h"

namespace lockstep::whatif {

// For a rank without a device, whose calls run on worker threads. Waiting for one leaves no event, so the
// host counts as blocked by a call that ends while no operator runs.
Program host_program(const Trace& trace, const timeline::Timeline& timeline, const timeline::Step& step);

}  // namespace lockstep::whatif
