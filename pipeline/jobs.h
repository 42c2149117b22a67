#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/run_folders.h"

// Sorts one folder's traces into jobs, ranks and successive captures.
namespace lockstep::pipeline {

// A trace with its place found.
struct Capture {
  const SourceFile* file = nullptr;
  TraceRank rank = kNoRank;
  bool rank_is_assumed = false;  // nothing names a rank, and nothing ran beside it
  Nanos time_base{};
  std::string pattern;  // of its name

  [[nodiscard]] const TraceHeader& header() const { return *file->ingested.header; }
  [[nodiscard]] Interval span() const { return header().span.shifted(time_base); }
};

// A file that cannot be used, and why.
struct Exclusion {
  const SourceFile* file = nullptr;
  std::string message;
};

struct Job {
  std::map<TraceRank, std::vector<Capture>> ranks;  // each rank's in order of time
  std::vector<Exclusion> excluded;
};

// At least one job, though it may have no ranks. Copies of a trace count once. Of two different traces of one
// rank that overlap in time, one is excluded.
std::vector<Job> sort_into_jobs(const std::filesystem::path& path, const RunFolder& folder);

}  // namespace lockstep::pipeline
