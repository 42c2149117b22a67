#include "simulate/capture.h"

#include "simulate/dice.h"

namespace lockstep::simulate {
namespace {

// Captures start at a multiple of this, plus one.
constexpr int kRoundSteps = 100;

int steps_between_starts(const Job& job) {
  return ((job.steps + job.recording.stagger) / kRoundSteps + 1) * kRoundSteps;
}

}  // namespace

Capture::Capture(const Job& job, int index)
    : job_(job), first_recorded_{1 + index * steps_between_starts(job)} {}

Steps Capture::simulated() const {
  return {{first_recorded_.value - 1}, {first_recorded_.value + job_.recording.stagger + job_.steps}};
}

Steps Capture::recorded_by(Rank rank) const {
  const int first = first_recorded_.value + steps_late(rank);
  return {{first}, {first + job_.steps}};
}

Steps Capture::recorded_by_all() const {
  return {{first_recorded_.value + job_.recording.stagger}, {first_recorded_.value + job_.steps}};
}

int Capture::label(Rank rank, Step step) const {
  return step.value - (job_.recording.own_step_numbers ? steps_late(rank) : 0);
}

int Capture::steps_late(Rank rank) const {
  return Dice(job_.seed).of(Topic::kLateStart, rank.value).below(job_.recording.stagger + 1);
}

Clock::Clock(const Job& job, Host host)
    : offset_(
          scaled(std::chrono::milliseconds(1),
                 job.recording.clock_skew_ms * Dice(job.seed).of(Topic::kClockOffset, host.value).centred())),
      drift_(1e-6 * job.recording.clock_drift_ppm *
             Dice(job.seed).of(Topic::kClockDrift, host.value).centred()) {}

}  // namespace lockstep::simulate
