#include "tests/probes/allocations.h"

#include <cstddef>

namespace {
thread_local int64_t count = 0;
}

int64_t lockstep::probes::allocations() { return count; }

extern "C" void* real_malloc(size_t size) asm("__libc_malloc");

extern "C" void* malloc(size_t size) {
  ++count;
  return real_malloc(size);
}
