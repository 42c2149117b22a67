#pragma once

#include <map>
#include <span>
#include <vector>

#include "pipeline/captures.h"

// Finds each Flight Recorder dump's rank, and sorts one folder's dumps into jobs.
namespace lockstep::pipeline {

struct DumpSet {
  std::map<TraceRank, const SourceFile*> dumps;    // each rank's latest
  std::map<TraceRank, const SourceFile*> damaged;  // rejected files that are named like the dumps
  int32_t world_size = 0;                          // 0 if no dump states it
  int32_t least_world_size = 0;
};

// Copies count once, in any format. Adds to `excluded` the dumps that have no rank.
std::vector<DumpSet> find_dump_sets(const RunFolder& folder, std::vector<Exclusion>& excluded);

}  // namespace lockstep::pipeline
