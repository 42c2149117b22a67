#pragma once

#include <vector>

#include "simulate/capture.h"

namespace lockstep::simulate {

// A delay at one instruction of a rank's program.
struct Incident {
  int instruction = 0;
  Nanos length{};
};

// What ails one rank in one step. A factor of 1 is health.
struct Condition {
  double kernel_time = 1;
  double host_time = 1;
  double network_time = 1;
  double tokens = 1;
  double mlp_width = 1;
  Nanos loader_delay{};
  std::vector<Incident> pauses;
  std::vector<Incident> flaps;
};

class Conditions {
 public:
  Conditions(int ranks, Steps steps) : steps_(steps), table_(static_cast<size_t>(ranks) * steps.count()) {}

  [[nodiscard]] Steps steps() const { return steps_; }
  [[nodiscard]] const Condition& at(Rank rank, Step step) const { return table_[index(rank, step)]; }
  Condition& at(Rank rank, Step step) { return table_[index(rank, step)]; }

 private:
  [[nodiscard]] size_t index(Rank rank, Step step) const {
    return static_cast<size_t>(rank.value) * steps_.count() + (step.value - steps_.first.value);
  }

  Steps steps_;
  std::vector<Condition> table_;
};

}  // namespace lockstep::simulate
