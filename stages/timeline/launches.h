#pragma once

#include <vector>

#include "core/trace.h"

namespace lockstep::timeline {

// Finds the host call that launched a device event. The trace must outlive it.
class Launches {
 public:
  explicit Launches(const Trace& trace);

  // Null if it came before the capture, or was lost.
  [[nodiscard]] const Event* of(const Event& device_event) const;

  // When the host asked for the event. Without its launch that is unknown, and this is its start.
  [[nodiscard]] Nanos issue_time(const Event& device_event) const;

  // Whether the event is left over from before the capture, and so belongs to none of its steps.
  [[nodiscard]] bool predates_capture(const Event& device_event) const;

 private:
  std::vector<std::pair<uint32_t, const Event*>> by_correlation_;
  Nanos first_launched_start_ = Nanos::min();  // of device events that have a launch, if any do
};

}  // namespace lockstep::timeline
