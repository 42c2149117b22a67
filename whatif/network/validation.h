#pragma once

#include <optional>
#include <span>

#include "whatif/network/network.h"

namespace lockstep::whatif {

// Of the model's times, as shares of the observed ones, whichever way they are off.
struct Errors {
  int64_t points = 0;
  double median = 0;
  double p90 = 0;
};

struct Validation {
  std::optional<Errors> fitted;
  // Each octave of sizes, and each shape of group, is predicted by a fit to all the others. Nothing if those
  // never have its operation and level.
  std::optional<Errors> sizes_left_out, scales_left_out;
};

Validation validate(std::span<const Observation> observations);

}  // namespace lockstep::whatif
