// What NCCL calls. Nothing here fails, because NCCL would only log it.

#include <algorithm>
#include <bit>
#include <mutex>
#include <new>

#include "probes/nccl/communicator.h"
#include "probes/nccl/identity.h"
#include "probes/probe.h"
#include "probes/ring/layout.h"

namespace lockstep::probes::nccl {
namespace {

// By their groups' rows. None is ever freed, since a proxy thread that communicators share may outlive one.
constinit std::array<std::atomic<Communicator*>, kGroupRows> communicators{};

// What NCCL holds for an event. It is a number, so one from another process (PXN) or a stale one is harmless.
struct Handle {
  uint64_t serial : 51;  // 0 for an event that is not followed
  uint64_t group : 12;
  uint64_t is_channel : 1;
};
static_assert(kGroupRows == 1 << 12);

Communicator* communicator_of(Handle handle) {
  return handle.serial == 0 ? nullptr : communicators[handle.group].load(std::memory_order_acquire);
}

bool has_joined(uint64_t id) {
  return std::ranges::any_of(communicators, [&](const Communicator* known) {
    return known != nullptr && !known->has_left() && known->membership().id == id;
  });
}

Communicator* join(uint64_t id, const char* name, int size, int place) {
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  // A ring is one rank's. Of a process that drives several GPUs, only the first is recorded.
  if (has_joined(id)) return nullptr;
  const int32_t group = lockstep_probe_join(id, name, size, place, kLockstepNccl);
  if (group < 0) return nullptr;
  auto* joined = new (std::nothrow) Communicator({id, group, size, place});
  if (joined == nullptr) lockstep_probe_leave(group);
  communicators[group].store(joined, std::memory_order_release);
  return joined;
}

Result init_v5(void** context, uint64_t id, int* mask, const char* name, int /*nodes*/, int size, int place,
               void* /*logger*/) {
  *context = nullptr;
  // The mask is the whole process's, so it is never cleared. Without a ring NCCL has nothing more to do.
  if (size < 2 || !open_ring(id, size, place)) return kSuccess;
  *context = join(id, name, size, place);
  *mask = kPlanEvent | kCollectiveEvent | kMessageEvent | kChannelEvent;
  return kSuccess;
}

Result init_v4(void** context, int* mask, const char* name, uint64_t id, int nodes, int size, int place,
               void* logger) {
  return init_v5(context, id, mask, name, nodes, size, place, logger);
}

Handle enqueue(Communicator& communicator, const Task& task) {
  return {communicator.enqueue(task) & ((uint64_t{1} << 51) - 1),
          communicator.membership().group & (kGroupRows - 1)};
}

Handle start_channel(Handle task) {
  Communicator* communicator = communicator_of(task);
  if (communicator == nullptr) return {};
  communicator->start_channel(task.serial);
  task.is_channel = 1;
  return task;
}

Handle start(void* context, const auto& event) {
  if (event.type == kChannelEvent) return start_channel(std::bit_cast<Handle>(event.parent));
  // Of other events not even the context is touched: that of a proxy's may belong to another process.
  auto* communicator = static_cast<Communicator*>(context);
  if (communicator == nullptr) return {};
  switch (event.type) {
    case kPlanEvent: communicator->begin_plan(); return {};
    case kCollectiveEvent:
      return enqueue(*communicator, task_of(event.collective, communicator->membership().size));
    case kMessageEvent:
      return enqueue(*communicator, task_of(event.message, communicator->membership().place));
    default: return {};
  }
}

template <class Described>
Result start_event(void* context, void** handle, Described* event) {
  *handle = std::bit_cast<void*>(start(context, *event));
  return kSuccess;
}

Result stop_event(void* opaque) {
  const auto handle = std::bit_cast<Handle>(opaque);
  if (handle.is_channel == 0) return kSuccess;
  if (Communicator* communicator = communicator_of(handle)) communicator->stop_channel(handle.serial);
  return kSuccess;
}

Result record_state(void* /*handle*/, int /*state*/, void* /*details*/) { return kSuccess; }

Result finalize(void* context) {
  if (context != nullptr) static_cast<Communicator*>(context)->leave();
  return kSuccess;
}

}  // namespace

extern "C" {
LOCKSTEP_EXPORT constinit ProfilerV4 ncclProfiler_v4{"Lockstep", init_v4,      start_event,
                                                     stop_event, record_state, finalize};
LOCKSTEP_EXPORT constinit ProfilerV5 ncclProfiler_v5{"Lockstep", init_v5,      start_event,
                                                     stop_event, record_state, finalize};
}

}  // namespace lockstep::probes::nccl
