#pragma once

#include <vector>

#include "simulate/engine.h"

namespace lockstep::simulate {

// Where a pause or a flap strikes.
struct Site {
  Rank rank;
  Step step;
  int instruction = 0;
  Axis axis = Axis::kWorld;  // of the collective that flaps
};

// Puts a job's faults into its captures, which must come in order.
//
// A fault's size is the time that it adds to the job, and slack hides an unknown part of any delay. So each
// fault is tried alone against the healthy job, with the same noise, until its strength gives that time.
class Injector {
 public:
  explicit Injector(const Layout& layout) : layout_(layout), sites_(layout.job().faults.size()) {}

  Run run(const Capture& capture);

  // For each of the job's faults, where it has struck so far.
  [[nodiscard]] const std::vector<std::vector<Site>>& sites() const { return sites_; }

 private:
  const Layout& layout_;
  std::vector<std::vector<Site>> sites_;
};

}  // namespace lockstep::simulate
