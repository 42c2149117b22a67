#pragma once

#include <span>
#include <vector>

#include "stages/diagnose/kernel_speed.h"
#include "stages/diagnose/survey.h"

// Holds each rank's own work against that of the other ranks in its role, step by step. Own work is a
// duration on the rank's own clock, so no clock error enters, and a rank that only waits for a slow one does
// not look slow.
namespace lockstep::diagnose {

// Fewer steps cannot show that anything persists.
constexpr size_t kStepsToJudge = 3;

struct StepComparison {
  const StepRow* own;
  // The medians of the peers in this step.
  double compute_ns = 0;
  double loading_ns = 0;
  double idle_ns = 0;
  double work_ns = 0;
  double extra_load = 0;  // its load over theirs, minus one, by the measure that says most
  bool is_pause = false;  // far too long for noise, and not for a larger load

  [[nodiscard]] double excess_ns() const { return as_double(own->own_work()) - work_ns; }
  [[nodiscard]] double compute_excess_ns() const { return as_double(own->compute) - compute_ns; }
  [[nodiscard]] double loading_excess_ns() const { return as_double(own->loading) - loading_ns; }
  [[nodiscard]] double idle_excess_ns() const { return as_double(own->idle) - idle_ns; }
  // Whether it computed longer because it was given more to do.
  [[nodiscard]] bool is_overloaded() const;
};

// What is ordinary among the ranks that a rank is compared with. Spreads are standard deviations, and 0 if
// there are too few ranks to say.
struct Norm {
  size_t ranks = 0;
  double step_noise_ns = 0;   // how a rank's excess varies from step to step
  double rank_spread_ns = 0;  // how it varies between ordinary ranks
  // How many pauses a rank has by chance that are at least half as long as this rank's.
  double chance_pauses = 0;

  size_t devices = 0;  // whose kernels are compared, which may be of other replicas
  double slowdown_spread = 0;
};

struct Comparison {
  const RankProfile* rank;
  std::vector<StepComparison> steps;  // those that a peer also has
  double excess_ns = 0;               // the median over the steps
  double peer_work_ns = 0;            // the same
  KernelSpeed speed;
  Norm norm;

  [[nodiscard]] std::vector<StepComparison> pauses() const;
};

// For the whole ranks, in order.
std::vector<Comparison> compare_with_peers(const Survey& survey, const Roster& roster);

}  // namespace lockstep::diagnose
