#pragma once

#include <span>
#include <vector>

#include "stages/diagnose/profile.h"

// Compares devices by the kernels that they have in common, at the same grid. Unlike a step's time, that does
// not depend on how much each was given to do, so it also holds between replicas that serve different
// requests.
namespace lockstep::diagnose {

struct KernelSpeed {
  double slowdown = 0;  // the time of a typical shared kernel over that of the others', minus one
  // The share of the shared kernels' time in which even its fast launches are slower than the others' slow
  // ones.
  double clearly_slower = 0;
  double shared = 0;     // the share of its kernels' time that could be compared
  int64_t launches = 0;  // of those
  size_t grids = 0;      // distinct ones among those; 0 if the trace gives none
};

// One for each of `ranks`, which are in order of replica.
std::vector<KernelSpeed> compare_kernels(std::span<const RankProfile* const> ranks);

}  // namespace lockstep::diagnose
