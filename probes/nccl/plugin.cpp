// What NCCL calls. Nothing here fails, because NCCL would only log it.

#include <algorithm>
#include <bit>
#include <mutex>
#include <new>

#include "probes/nccl/communicator.h"
#include "probes/nccl/identity.h"
#include "probes/nccl/stopwatch.h"
#include "probes/probe.h"
#include "probes/ring/layout.h"

namespace lockstep::probes::nccl {
namespace {

constexpr int kEvents = kPlanEvent | kCollectiveEvent | kMessageEvent | kChannelEvent;

// By their groups' rows. None is ever freed, since a proxy thread that communicators share may outlive one.
constinit std::array<std::atomic<Communicator*>, kGroupRows> communicators{};

// What NCCL holds for an event. It is a number, so one from another process (PXN) or a stale one is harmless.
struct Handle {
  uint64_t serial : 50;  // 0 for an event that is not followed
  uint64_t group : 12;
  uint64_t is_channel : 1;
  uint64_t is_timed : 1;  // for the tuner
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
  *mask = kEvents;
  return kSuccess;
}

template <InitV5 Init>
Result init_v4(void** context, int* mask, const char* name, uint64_t id, int nodes, int size, int place,
               void* logger) {
  return Init(context, id, mask, name, nodes, size, place, logger);
}

Handle enqueue(Communicator& communicator, const Task& task) {
  return {communicator.enqueue(task) & ((uint64_t{1} << 50) - 1),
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

// The same profiler, which also serves the tuner, with a ring or without.
namespace tuning {

struct Context {
  void* plain = nullptr;
  std::shared_ptr<TunedGroup> group;
};

// Never destroyed, since proxy threads may outlive `main`.
Stopwatch& stopwatch() {
  static auto* const stopwatch = new Stopwatch;
  return *stopwatch;
}

uint64_t task_number(Handle handle) { return (uint64_t{handle.serial} * kGroupRows) + handle.group; }

// For a task that no ring follows. No communicator counts that far.
Handle spare_handle() {
  static constinit std::atomic<uint64_t> count = 0;
  constexpr uint64_t kFirst = uint64_t{1} << 49;
  return {kFirst | (count++ & (kFirst - 1))};
}

Result init(void** context, uint64_t id, int* mask, const char* name, int nodes, int size, int place,
            void* logger) try {
  *context = nullptr;
  group_being_made() = nullptr;
  if (size < 2) return kSuccess;
  auto made = std::make_unique<Context>(
      Context{.group = std::make_shared<TunedGroup>(TunedGroup::Shape{id, size, place, nodes})});
  init_v5(&made->plain, id, mask, name, nodes, size, place, logger);
  if (table_path().empty()) *mask = kEvents;
  group_being_made() = made->group;
  *context = made.release();
  return kSuccess;
} catch (const std::bad_alloc&) {
  return kSuccess;
}

Handle watch(Handle handle, const std::shared_ptr<TunedGroup>& group, const CollectiveEvent& event) {
  const Task task = task_of(event, group->shape().size);
  const std::optional<TunedGroup::Measurement> measurement = group->recognize(event, task.bytes);
  if (!measurement || task.channels == 0) return handle;
  if (handle.serial == 0) handle = spare_handle();
  handle.is_timed = 1;
  stopwatch().watch(task_number(handle), task.channels, group, *measurement);
  return handle;
}

Handle start(const Context* context, const auto& event) {
  if (event.type == kChannelEvent) {
    auto task = std::bit_cast<Handle>(event.parent);
    const Handle channel = start_channel(task);
    if (task.is_timed == 0) return channel;
    stopwatch().start_channel(task_number(task), event.channel.device_ns);
    task.is_channel = 1;
    return task;
  }
  if (context == nullptr || (event.type & kEvents) == 0) return {};
  const Handle handle = nccl::start(context->plain, event);
  return event.type == kCollectiveEvent ? watch(handle, context->group, event.collective) : handle;
}

template <class Described>
Result start_event(void* context, void** handle, Described* event) {
  *handle = std::bit_cast<void*>(tuning::start(static_cast<const Context*>(context), *event));
  return kSuccess;
}

Result record_state(void* opaque, int state, void* details) {
  const auto handle = std::bit_cast<Handle>(opaque);
  if (state == kChannelStopState && handle.is_timed != 0 && details != nullptr)
    stopwatch().stop_channel(task_number(handle), *static_cast<const uint64_t*>(details));
  return kSuccess;
}

Result finalize(void* opaque) {
  const std::unique_ptr<Context> context(static_cast<Context*>(opaque));
  return context ? nccl::finalize(context->plain) : kSuccess;
}

}  // namespace tuning

// Chosen as the library is loaded, so that a job which is not tuned pays nothing for the tuner.
template <class Exported>
Exported profiler(decltype(Exported::init) plain_init, decltype(Exported::init) tuning_init) noexcept {
  if (tuner::is_asked_to_tune() || !table_path().empty())
    return {"Lockstep", tuning_init, tuning::start_event, stop_event, tuning::record_state, tuning::finalize};
  return {"Lockstep", plain_init, start_event, stop_event, record_state, finalize};
}

}  // namespace

extern "C" {
LOCKSTEP_EXPORT ProfilerV4 ncclProfiler_v4 = profiler<ProfilerV4>(init_v4<init_v5>, init_v4<tuning::init>);
LOCKSTEP_EXPORT ProfilerV5 ncclProfiler_v5 = profiler<ProfilerV5>(init_v5, tuning::init);
}

}  // namespace lockstep::probes::nccl
