#pragma once

#include <array>
#include <atomic>

#include "probes/nccl/task.h"
#include "probes/probe.h"

namespace lockstep::probes::nccl {

// Follows one communicator's tasks from the host's queue to their end on the device.
//
// NCCL's stop of a task only means that it is queued. It has started when its first channel has, and is over
// when its last is. Tasks are known by serial numbers, never by address, so an event that comes late finds
// nothing. One thread at a time launches, and one proxy thread reports the channels.
class Communicator {
 public:
  struct Membership {
    uint64_t id;
    int32_t group;
    int size;
    int place;
  };

  explicit Communicator(const Membership& membership) : membership_(membership) {}

  [[nodiscard]] const Membership& membership() const { return membership_; }

  // The launching thread's.
  void begin_plan() { plan_start_ = next_.load(std::memory_order_relaxed); }
  // Returns the task's serial, or 0 if it has ended already.
  uint64_t enqueue(const Task& task);

  // The proxy thread's.
  void start_channel(uint64_t serial) {
    OpenTask* open = find(serial);
    if (open != nullptr && open->started++ == 0) lockstep_probe_start(open->ticket);
  }
  void stop_channel(uint64_t serial) {
    OpenTask* open = find(serial);
    if (open == nullptr) return;
    ++open->stopped;
    if (open->stopped >= open->channels && open->stopped >= open->started)
      end_with_overtaken(serial, open->plan_start);
  }

  // Ends what is still open, as after ncclCommAbort.
  void leave();
  [[nodiscard]] bool has_left() const { return has_left_.load(); }

 private:
  struct OpenTask {
    std::atomic<uint64_t> serial;  // 0 if the slot is free
    uint64_t plan_start;           // the first serial of its kernel launch
    int32_t ticket;
    int channels;
    int started;
    int stopped;
  };
  static constexpr size_t kOpenTasks = 2048;

  OpenTask* find(uint64_t serial) {
    OpenTask& open = tasks_[serial % kOpenTasks];
    return serial != 0 && open.serial.load(std::memory_order_acquire) == serial ? &open : nullptr;
  }
  void end(uint64_t serial);
  void end_with_overtaken(uint64_t serial, uint64_t plan_start);

  Membership membership_;
  std::array<OpenTask, kOpenTasks> tasks_{};
  std::atomic<uint64_t> next_ = 1;
  uint64_t plan_start_ = 1;
  std::atomic<bool> has_left_ = false;
  uint64_t oldest_ = 1;  // no earlier task is open; the proxy thread's
};

}  // namespace lockstep::probes::nccl
