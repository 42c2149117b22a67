#pragma once

#include <map>
#include <span>

#include "core/records.h"
#include "core/roster.h"

// Turns a job's logs into what its dumps would have said, as far as they can.
namespace lockstep::hang {

struct LogFile {
  const JobLog* log = nullptr;
  TraceRank rank = kNoRank;  // if its name says whose it is
};

struct LoggedJob {
  Roster roster;  // the ranks that wrote a line; its world size is 0 unless NCCL's start-up lines give it
  std::map<TraceRank, RankRecord> records;  // of the ranks whose watchdog spoke; none unless `timed_out`
  RankSet frozen;                           // the ranks whose watchdog had stopped
  bool timed_out = false;
  Nanos gloo_timeout{};

  void serialize(auto& archive) { archive(roster, records, frozen, timed_out, gloo_timeout); }
};

// Start-up lines for fewer than `least_world_size` ranks are those of a subgroup.
LoggedJob combine_logs(std::span<const LogFile> files, int32_t least_world_size);

// The rank's dump with the watchdog's timeouts marked in it; or the `logged` record, if the dump is older.
RankRecord corroborate(RankRecord dump, const RankRecord& logged);

}  // namespace lockstep::hang
