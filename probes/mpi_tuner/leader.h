#pragma once

#include "probes/tuner/report.h"

namespace lockstep::probes::mpi_tuner {

// What a class's next calls are to do. Plain bytes.
struct Order {
  uint32_t rest = 0;  // calls that use the round's holder untimed, before the round
  tuner::Round round;
};

// Decides for one class, on its group's first member.
class Leader {
 public:
  Leader(const tuner::CallClass& calls, tuner::Space space);
  Leader(const Leader&) = delete;
  Leader& operator=(const Leader&) = delete;
  ~Leader() { report_.flush(tuner_); }

  // Takes the last order's timings, and the time that the members spent on agreeing.
  Order decide(std::span<const tuner::Timing> timings, double overhead_seconds);

 private:
  [[nodiscard]] uint32_t rest_after(double period_seconds, double overhead_seconds) const;

  tuner::Tuner tuner_;
  tuner::Report report_;
  Order order_;
  std::chrono::steady_clock::time_point started_at_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point ordered_at_ = started_at_;
  std::chrono::steady_clock::time_point looked_at_ = started_at_;
};

}  // namespace lockstep::probes::mpi_tuner
