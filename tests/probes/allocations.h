#pragma once

#include <cstdint>

namespace lockstep::probes {

// How often this thread has called malloc, which is also how each library's operator new gets memory.
int64_t allocations();

}  // namespace lockstep::probes
