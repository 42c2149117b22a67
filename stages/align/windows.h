#pragma once

#include <span>

#include "core/exchange.h"
#include "core/roster.h"
#include "stages/timeline/timeline.h"

// Makes captures that began and ended at different times fit for matching by order.
//
// With steps, ranks that count them from their own start are given the others' numbers. Without, captures
// that do not hold the same calls are laid over one another in time, and cut at the same moments into
// *stretches* of a few dozen calls, which then serve as steps do. Either way, a call made while some rank was
// not recording is unobserved, not missing.
namespace lockstep::align {

// Collective.
void reconcile_windows(const Team& team, const Roster& roster, std::span<timeline::Timeline> timelines);

}  // namespace lockstep::align
