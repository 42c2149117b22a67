#pragma once

#include <span>
#include <vector>

#include "stages/diagnose/survey.h"

// Holds each rank's own work against that of the other ranks in its role, step by step. Own work is a
// duration on the rank's own clock, so no clock error enters, and a rank that only waits for a slow one does
// not look slow.
namespace lockstep::diagnose {

struct StepComparison {
  const StepRow* own;
  // The medians of the peers in this step.
  double compute_ns = 0;
  double loading_ns = 0;
  double idle_ns = 0;
  double work_ns = 0;

  [[nodiscard]] double excess_ns() const { return as_double(own->own_work()) - work_ns; }
};

struct Comparison {
  const RankProfile* rank;
  std::vector<StepComparison> steps;  // those that a peer also has; at least one
  double excess_ns = 0;               // the median over the steps
  double peer_work_ns = 0;            // the same

  // Of the whole role.
  size_t role_size = 0;
  double step_noise_ns = 0;   // how a rank's excess varies from step to step, as a standard deviation
  double rank_spread_ns = 0;  // how it varies between ordinary ranks; 0 if there are too few to say
};

// For the whole ranks that have a peer, in order of rank.
std::vector<Comparison> compare_with_peers(std::span<const RankProfile> ranks);

}  // namespace lockstep::diagnose
