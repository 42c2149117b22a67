#pragma once

#include <cstddef>
#include <functional>

namespace lockstep {

// How many cores this process may run on.
int usable_cores();

// Calls `task(i)` for each i below `count`, on up to `threads` threads of which the caller is one. Rethrows
// the first exception once all threads have stopped.
void parallel_for(size_t count, int threads, const std::function<void(size_t)>& task);

}  // namespace lockstep
