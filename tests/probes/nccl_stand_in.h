#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "probes/nccl/interface.h"

namespace lockstep::probes::nccl {

struct StagedTask {
  const char* function = "AllReduce";
  size_t count = 1024;
  const char* datatype = "ncclFloat32";
  int peer = 0;  // or the root
  uint8_t channels = 2;
  const char* algorithm = "RING";
  const char* protocol = "SIMPLE";
  uint64_t sequence = 0;
  void* handle = nullptr;  // the plugin's
};

// Plays NCCL's part for one communicator: it loads the plugin, and calls it in the order of NCCL 2.27
// (version 4) or 2.28 (version 5). The plugin is the one that NCCL_PROFILER_PLUGIN names, or else this
// build's.
class StandIn {
 public:
  StandIn(int version, uint64_t id, int size, int place, const char* name = nullptr);
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn();

  // The launching thread's part. The proxy gets the tasks in `hand_over`, and may finish them before they
  // stop.
  void launch(std::span<StagedTask> tasks, auto hand_over) {
    void* plan = start_tasks(tasks);
    hand_over();
    for (const StagedTask& task : tasks) stop(task.handle);
    stop(plan);
  }
  void launch(StagedTask& task) {
    launch({&task, 1}, [] {});
  }

  // The proxy thread's part.
  void* start_channel(const StagedTask& task, int channel, uint64_t device_ns = 0);
  void stop_channel(void* handle, uint64_t device_ns = 0);
  // Starts that many channels, and stops them after `transfer`.
  void run(const StagedTask& task, int channels, auto transfer) {
    std::array<void*, 64> handles;
    for (int channel = 0; channel < channels; ++channel) handles.at(channel) = start_channel(task, channel);
    transfer();
    for (int channel = 0; channel < channels; ++channel) stop_channel(handles.at(channel));
  }
  void run(const StagedTask& task) {
    run(task, task.channels, [] {});
  }

  void* start(const EventV5& event, void* context);
  void stop(void* handle);

  [[nodiscard]] static int mask();
  // Throws if the plugin's library lacks it.
  [[nodiscard]] const void* symbol(const char* name) const;

 private:
  void* start_tasks(std::span<StagedTask> tasks);
  void announce(std::span<const StagedTask> tasks);

  void* library_;
  const ProfilerV4* v4_ = nullptr;
  const ProfilerV5* v5_ = nullptr;
  void* context_ = nullptr;
  int place_;
};

}  // namespace lockstep::probes::nccl
