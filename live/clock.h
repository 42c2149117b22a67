#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "core/units.h"

namespace lockstep::live {

// On CLOCK_MONOTONIC, by which the probes time their calls too.
inline Nanos steady_time() { return std::chrono::steady_clock::now().time_since_epoch(); }

// Until that steady_time(). False, and at once, if there is a request to stop.
inline bool sleep_until(Nanos time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_until(lock, stop, std::chrono::steady_clock::time_point(time),
                                                   [&] { return stop.stop_requested(); });
}

}  // namespace lockstep::live
