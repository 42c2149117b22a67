#pragma once

#include "simulate/job.h"

namespace lockstep::simulate {

// The steps from `first` up to, and not including, `end`.
struct Steps {
  Step first;
  Step end;

  [[nodiscard]] int count() const { return end.value - first.value; }
};

// One stretch of the job, of which each rank records a part. The steps between captures are not simulated.
class Capture {
 public:
  Capture(const Job& job, int index);

  // Begins a step before any rank records, so that recording starts with work in flight.
  [[nodiscard]] Steps simulated() const;
  [[nodiscard]] Steps recorded_by(Rank rank) const;
  [[nodiscard]] Steps recorded_by_all() const;
  // The number in the rank's mark of a step.
  [[nodiscard]] int label(Rank rank, Step step) const;

 private:
  [[nodiscard]] int steps_late(Rank rank) const;

  const Job& job_;
  Step first_recorded_;
};

// A host's wall clock, which is off by a constant and runs at its own rate.
class Clock {
 public:
  Clock(const Job& job, Host host);

  [[nodiscard]] Nanos read(Nanos since_job_start) const {
    return since_job_start + offset_ + scaled(since_job_start, drift_);
  }

 private:
  Nanos offset_;
  double drift_;
};

}  // namespace lockstep::simulate
