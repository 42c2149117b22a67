#pragma once

#include <filesystem>

#include "simulate/job.h"

namespace lockstep::simulate {

struct Destination {
  std::filesystem::path folder;  // new or empty
  std::filesystem::path truth;   // gains a line once every trace is written; may be empty
  bool plain = false;            // no gzip
};

struct Summary {
  int files = 0;
  Seconds mean_step{};
};

// Writes the job's traces. The same job gives the same JSON, on any number of threads.
Summary simulate(const Job& job, const Destination& destination, int threads);

}  // namespace lockstep::simulate
