#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <set>

#include "core/records.h"
#include "live/collector/job.h"

// One job's run on disk:
//
//     capture_N/rankR.calls    a log for each rank; only the last two captures are kept
//     hang_rankR.json          where each rank stands, while the job hangs
//
// A disk that fails costs a warning and those calls; the diagnosis goes on.
namespace lockstep::live {

// The run below `runs` that the rank belongs to. It is found from the files alone, so a collector that starts
// again finds the same. A rank that comes back as another process begins a new run.
std::string name_run_of(const std::filesystem::path& runs, const ProbedRank& rank);

class RunStore {
 public:
  RunStore(std::filesystem::path folder, int64_t kept_bytes);
  RunStore(const RunStore&) = delete;
  RunStore& operator=(const RunStore&) = delete;
  // Writes what it holds back.
  ~RunStore();

  // Returns how many rows of the rank's queue an earlier collector has stored.
  uint64_t admit(const ProbedRank& rank);
  // Takes the rank's new calls, and returns how many rows are stored. Calls are held back for a little, since
  // a write for each rank and heartbeat would swamp a shared file system.
  uint64_t add(const LiveRank& rank, std::span<const ProbedCall> calls, Nanos now);

  // Another thread may call these two while `add` runs.
  void keep_hang(const std::map<TraceRank, RankRecord>& records);
  void forget_hang();

 private:
  struct Log {
    ProbedRank rank;
    std::map<uint16_t, ProbedGroup> groups;  // that the held calls name
    std::vector<ProbedCall> held;
    uint64_t rows = 0;  // with those
    uint64_t stored_rows = 0;
    Nanos due{};
    bool has_gap = false;  // a write has failed

    int64_t capture = 0;  // of its file; 0 if that has to be looked at before the next write
    int64_t bytes = 0;
    std::set<uint16_t> stated_groups;
  };

  void write(Log& log);
  void append_held(Log& log);
  void warn(const std::system_error& error);

  std::filesystem::path folder_;
  int64_t kept_bytes_;
  int64_t capture_;
  std::map<TraceRank, Log> logs_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace lockstep::live
