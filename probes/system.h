#pragma once

#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <cstdint>

// What the probes ask of the system. None of it can fail or wait.
namespace lockstep::probes {

// On CLOCK_MONOTONIC.
inline int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Tells a process's files from those of others, on any host and in any launch.
inline uint64_t unique_number() {
  uint64_t number = 0;
  if (getrandom(&number, sizeof number, GRND_NONBLOCK) == sizeof number) return number;
  return (static_cast<uint64_t>(getpid()) << 40) ^
         static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
}

// Whether a file may be that long. Going past the limit would raise SIGXFSZ in the job.
inline bool may_write(size_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= bytes;
}

}  // namespace lockstep::probes
