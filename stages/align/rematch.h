#pragma once

#include <functional>

#include "stages/align/waits.h"

// Mends the series that order cannot match.
//
// A kernel that is lost without a trace, as in a CUDA graph, shifts the places of all later calls in its
// series. The other series have by then put the ranks on one clock. So the calls of a disputed series meet
// again at one process, and are matched by when they ended.
namespace lockstep::align {

using SplitConsumer = std::function<void(Members, const SplitCollective&)>;

// Collective. Splits each collective of the run, on some process, and passes it to `consume` there.
void split_all(Exchange& exchange, Matches matches, const Clocks& clocks, const SplitConsumer& consume);

}  // namespace lockstep::align
