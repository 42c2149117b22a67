#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "live/counters/sample.h"

namespace lockstep::live {

// NVIDIA's management library, where the node has it. Any call may block, for good if a GPU is sick, so the
// library is loaded by the first reading, and never unloaded.
class Nvml {
 public:
  explicit Nvml(std::string library) : library_(std::move(library)) {}

  // For each process with a compute context, the GPU on which it holds the most memory.
  std::map<pid_t, Device> read();

 private:
  struct Gpu {
    void* handle = nullptr;
    Device figures;
    std::map<pid_t, uint64_t> memory;  // bytes of each process; kept when the GPU is lost
  };

  void load();
  void read(Gpu& gpu) const;
  template <class... Arguments>
  int call(const char* function, Arguments... arguments) const;

  std::string library_;
  std::optional<void*> loaded_;  // null if it could not be
  std::vector<Gpu> gpus_;
};

}  // namespace lockstep::live
