#pragma once

#include <span>
#include <vector>

#include "probes/tuner/duel.h"

namespace lockstep::probes::tuner {

// Notices when a setting's transfer time has changed for good, as when a link is throttled or repaired.
class ChangeWatch {
 public:
  explicit ChangeWatch(bool has_changed = false) : has_changed_(has_changed) {}

  // Returns whether it has.
  bool add(std::span<const Timing> timings);

 private:
  bool has_changed_;
  std::vector<double> window_;  // logarithms of the time for a byte
  std::vector<double> usual_;   // the medians of the first windows
  int streak_ = 0;              // windows in a row that were off; negative if they were faster
};

}  // namespace lockstep::probes::tuner
