#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "live/counters/sample.h"

namespace lockstep::live {

// Reads one process's folder in /proc. CPU time and bytes written are those of all its threads; the state,
// the run queue and the switches are its main thread's.
class ProcessReader {
 public:
  explicit ProcessReader(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // A counter that is not read, or no longer can be, keeps its last value. Switches and bytes written are
  // read only `in_detail`.
  Sample read(bool in_detail);
  // The inodes of its sockets, sorted.
  [[nodiscard]] std::vector<uint64_t> sockets() const;
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  ProcessState read_stat();

  std::filesystem::path folder_;
  std::optional<uint64_t> started_;  // tells it from a later process with the same pid
  Sample latest_;
};

}  // namespace lockstep::live
