#pragma once

#include "stages/diagnose/peers.h"

namespace lockstep::diagnose {

// Marks the steps in which one of `peers` paused, and estimates how many pauses chance would give each. Their
// steps and noise have to be known.
void find_pauses(Peers peers, Nanos typical_step);

}  // namespace lockstep::diagnose
