#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "live/counters/sample.h"

namespace lockstep::live {

struct SamplerSettings {
  std::filesystem::path proc = "/proc";
  std::filesystem::path sys = "/sys";
  std::string nvml = "libnvidia-ml.so.1";  // as for dlopen
  Nanos detail_every =
      200ms;                 // how often a sample has the network and the device, unless that costs too much
  Nanos drivers_every = 1s;  // how often GPUs and InfiniBand ports are read
  Nanos driver_patience = 5s;  // after which GPUs count as unresponsive
};

// Reads what the system says of a node's ranks. What cannot be read is left out, and is no error. No call
// waits for a GPU's driver. For one thread at a time.
class Sampler {
 public:
  explicit Sampler(SamplerSettings settings = {});
  ~Sampler();

  // A sound sample for each of `ranks`, in their order. Forgets the processes that are not among them.
  std::vector<Sample> sample(std::span<const pid_t> ranks);

 private:
  class Sources;
  std::unique_ptr<Sources> sources_;
};

}  // namespace lockstep::live
