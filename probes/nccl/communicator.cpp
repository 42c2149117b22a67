#include "probes/nccl/communicator.h"

namespace lockstep::probes::nccl {

uint64_t Communicator::enqueue(const Task& task) {
  const int32_t ticket =
      lockstep_probe_enter(membership_.group, task.op, task.bytes, task.type, task.peer, 0);
  const uint64_t serial = next_.load(std::memory_order_relaxed);
  OpenTask& open = tasks_[serial % kOpenTasks];
  // What cannot be followed ends at once, still marked as queued. Left open, it would look like a hang.
  if (task.channels == 0 || open.serial.load(std::memory_order_acquire) != 0) {
    lockstep_probe_end(ticket);
    return 0;
  }
  open.plan_start = plan_start_;
  open.ticket = ticket;
  open.channels = task.channels;
  open.started = 0;
  open.stopped = 0;
  open.serial.store(serial, std::memory_order_release);
  next_.store(serial + 1, std::memory_order_relaxed);
  return serial;
}

void Communicator::leave() {
  for (const OpenTask& open : tasks_) end(open.serial.load());
  lockstep_probe_leave(membership_.group);
  has_left_.store(true);
}

void Communicator::end(uint64_t serial) {
  OpenTask* open = find(serial);
  if (open == nullptr) return;
  const int32_t ticket = open->ticket;
  if (open->serial.compare_exchange_strong(serial, 0)) lockstep_probe_end(ticket);
}

// A communicator's kernels run one after another. So when one is over, so are all before it, whatever NCCL
// has failed to report of them.
void Communicator::end_with_overtaken(uint64_t serial, uint64_t plan_start) {
  for (; oldest_ < plan_start; ++oldest_) end(oldest_);
  end(serial);
}

}  // namespace lockstep::probes::nccl
