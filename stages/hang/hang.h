#pragma once

#include <string>
#include <vector>

#include "core/results.h"
#include "core/roster.h"
#include "stages/hang/standing.h"

// Says whether a job hangs, and where the hang began.
//
//     records ── standings ── channels ── wait graph ── origins ── standstill? ── findings
namespace lockstep::hang {

// All that is known of a job at one time.
struct Snapshot {
  std::vector<Standing> standings;  // in order of rank
  RankSet unreadable;               // ranks that left a record which could not be read
  bool timed_out = false;           // a log says that some call did
  Nanos gloo_timeout{};             // see LogHeader
};

struct Diagnosis {
  std::vector<Finding> findings;  // none unless the job hangs
  std::string reason;             // why there are none
};

// The roster's world size has to cover every rank of the snapshot. Takes time close to linear in the ranks.
Diagnosis find_hangs(Snapshot snapshot, const Roster& roster);

}  // namespace lockstep::hang
