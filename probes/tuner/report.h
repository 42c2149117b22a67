#pragma once

#include <bit>
#include <chrono>
#include <string>

#include "probes/tuner/tuner.h"

// What passes between `lockstep tune` and the leaders in a job: a budget in the environment, and one file
// for each class of calls in the folder that LOCKSTEP_TUNE names.
namespace lockstep::probes::tuner {

constexpr const char* kFolderVariable = "LOCKSTEP_TUNE";
constexpr const char* kCallsVariable = "LOCKSTEP_TUNE_CALLS";
constexpr const char* kLostSecondsVariable = "LOCKSTEP_TUNE_LOST_SECONDS";
constexpr const char* kShareVariable = "LOCKSTEP_TUNE_SHARE";
constexpr std::string_view kReportSuffix = ".class";
// The newest format of tuning.json that the NCCL plugin understands.
constexpr int kNewestTable = 1;

// Sizes from one power of two up to the next are tuned together. Class 0 holds the empty calls.
constexpr int size_class_of(int64_t bytes) {
  return bytes > 0 ? static_cast<int>(std::bit_width(static_cast<uint64_t>(bytes))) : 0;
}
constexpr int64_t fewest_bytes_in(int size_class) {
  return size_class > 0 ? int64_t{1} << (size_class - 1) : 0;
}
constexpr int64_t most_bytes_in(int size_class) {
  return static_cast<int64_t>((uint64_t{1} << size_class) - 1);
}

// Whether LOCKSTEP_TUNE names a folder.
bool is_asked_to_tune();
// A variable that is missing, negative or no number leaves its part of `budget` as it is.
Budget budget_from_environment(Budget budget = {});

struct CallClass {
  std::string library;    // "mpi" or "nccl"
  std::string operation;  // as "all_reduce"
  int size_class = 0;
  int ranks = 0;
  int hosts = 0;
  uint64_t group = 0;
};

// Keeps one class's file, whose lines are `NAME VALUE`, and `choice.KNOB VALUE` unless the default is kept.
// It is replaced whole, so a job may be killed at any time. A file that cannot be written is done without.
// For one thread at a time.
class Report {
 public:
  explicit Report(const CallClass& calls);

  // Call it after each Tuner::take. It writes at once if a search has begun or ended, and otherwise seldom.
  void update(const Tuner& tuner);
  // Writes whatever is new, as when the group ends.
  void flush(const Tuner& tuner);

 private:
  std::string path_;  // empty if there is no folder
  std::string description_;
  Record written_;
  std::chrono::steady_clock::time_point written_at_;
};

}  // namespace lockstep::probes::tuner
