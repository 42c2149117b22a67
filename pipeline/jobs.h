#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/captures.h"
#include "pipeline/dump_sets.h"
#include "pipeline/log_sets.h"

// Sorts one folder's traces into jobs, ranks and successive captures, and gives each its dumps and logs.
namespace lockstep::pipeline {

struct Job {
  std::map<TraceRank, std::vector<Capture>> ranks;  // each rank's in order of time
  DumpSet dumps;
  LogSet logs;
  std::vector<Exclusion> excluded;

  // Its traces; without any, its dumps; without those, its logs.
  [[nodiscard]] std::vector<const SourceFile*> leading_files() const;
};

// At least one job, though it may have no ranks. Copies of a trace count once. Of two different traces of one
// rank that overlap in time, one is excluded.
std::vector<Job> sort_into_jobs(const std::filesystem::path& path, const RunFolder& folder);

}  // namespace lockstep::pipeline
