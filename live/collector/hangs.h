#pragma once

#include "core/records.h"
#include "live/collector/job.h"
#include "live/collector/settings.h"

// Whether a running job hangs, and who began it. The wait graph is that of stages/hang. What is added here is
// what dumps cannot show: for how long each rank has stood still, and whether its process runs at all.
namespace lockstep::live {

// The ranks that have waited for that long. Cheap enough for every heartbeat.
int64_t count_long_waits(const Job& job, Nanos limit);

struct Hangs {
  std::vector<Finding> findings;
  std::map<TraceRank, RankRecord> records;  // from which `process` names the same ranks
};

// No findings if the waits have an excuse, or the ranks that they wait for are moving. With `has_slow_link`,
// a call that all have entered is given as long as a checkpoint.
Hangs find_hangs(const Job& job, const CollectorSettings& settings, bool has_slow_link);

}  // namespace lockstep::live
