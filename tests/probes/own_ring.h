#pragma once

#include <vector>

#include "probes/ring/layout.h"

namespace lockstep::probes {

// The agent's side of this process's ring. A process has one for life, so its tests share it.
class OwnRing {
 public:
  // `open` has to make a probe open the ring. It runs with LOCKSTEP_RINGS set to a new folder.
  explicit OwnRing(void (*open)());

  Ring* operator->() const { return ring_; }

  // Takes the calls that have ended.
  std::vector<Call> drain();
  [[nodiscard]] std::vector<Call> in_flight() const;

 private:
  Ring* ring_ = nullptr;
};

}  // namespace lockstep::probes
