#pragma once

#include <span>
#include <vector>

#include "stages/timeline/launches.h"
#include "stages/timeline/timeline.h"

// What a rank was given to do, as opposed to how long it took. It tells a slow device from a large batch.
namespace lockstep::timeline {

// Sets the load of one capture's steps.
void measure_load(const Trace& trace, const Launches& launches, std::span<const Call> calls,
                  std::span<Step> steps);

// A bounded number, in order of name and grid.
std::vector<KernelKind> costliest_kernels(std::span<const Trace> captures);

}  // namespace lockstep::timeline
