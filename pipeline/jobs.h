#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/captures.h"

// Sorts one folder's traces into jobs, ranks and successive captures.
namespace lockstep::pipeline {

struct Job {
  std::map<TraceRank, std::vector<Capture>> ranks;  // each rank's in order of time
  std::vector<Exclusion> excluded;
};

// At least one job, though it may have no ranks. Copies of a trace count once. Of two different traces of one
// rank that overlap in time, one is excluded.
std::vector<Job> sort_into_jobs(const std::filesystem::path& path, const RunFolder& folder);

}  // namespace lockstep::pipeline
