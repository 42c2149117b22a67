#pragma once

#include <memory>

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

  [[nodiscard]] const tuner::CallClass& calls() const { return calls_; }
  void write_report() { report_.flush(tuner_); }

  // Takes the last order's timings (none in a new communicator), and the time that the members spent on
  // agreeing.
  Order decide(std::span<const tuner::Timing> timings, double overhead_seconds);

 private:
  [[nodiscard]] uint32_t rest_after(double period_seconds, double overhead_seconds) const;

  tuner::CallClass calls_;
  tuner::Tuner tuner_;
  tuner::Report report_;
  Order order_;
  std::chrono::steady_clock::time_point started_at_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point ordered_at_ = started_at_;
  std::chrono::steady_clock::time_point looked_at_ = started_at_;
};

// A search outlives its communicator, and goes on in the next of the same shape that this process leads.
// Otherwise a program that makes one for each phase would explore for ever. Any thread may call these.
std::unique_ptr<Leader> hire_leader(const tuner::CallClass& calls, tuner::Space space);
void release_leader(std::unique_ptr<Leader> leader);

}  // namespace lockstep::probes::mpi_tuner
