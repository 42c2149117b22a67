#pragma once

#include "stages/diagnose/peers.h"

namespace lockstep::diagnose {

// Marks the steps in which one of `peers` paused, and estimates how many pauses chance would give each. Their
// steps and noise have to be known.
void find_pauses(Peers peers, Nanos typical_step);

// Whether it has more pauses than chance would give any rank of its role.
bool pauses_repeatedly(const Comparison& rank);

// Of its traced time. A host's scheduler delays any short step now and then, but that adds up to little.
double share_paused(const Comparison& rank);

// Whether so many pauses in a row are no surprise, given how often the others pause.
bool is_run_of_bad_luck(const Comparison& rank, std::span<const StepComparison> stretch);

}  // namespace lockstep::diagnose
