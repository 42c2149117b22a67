#pragma once

#include <map>

#include "probes/nccl/tuned_group.h"

namespace lockstep::probes::nccl {

// Times tasks by the device's clock, from their first channel's start to their last one's end. Tasks are
// known by numbers, so an event that comes late finds nothing. Any thread may call it.
class Stopwatch {
 public:
  void watch(uint64_t task, int channels, const std::shared_ptr<TunedGroup>& group,
             const TunedGroup::Measurement& measurement) noexcept;
  void start_channel(uint64_t task, uint64_t device_ns);
  // After the last, the measurement goes to its group.
  void stop_channel(uint64_t task, uint64_t device_ns);

 private:
  struct Lap {
    std::weak_ptr<TunedGroup> group;
    TunedGroup::Measurement measurement;
    int channels = 0;
    int started = 0;
    int stopped = 0;
    uint64_t start_ns = UINT64_MAX;
    uint64_t end_ns = 0;
  };

  std::mutex mutex_;
  std::map<uint64_t, Lap> laps_;
};

}  // namespace lockstep::probes::nccl
