#include "tests/probes/nccl_stand_in.h"

#include <dlfcn.h>

#include <cstring>
#include <stdexcept>
#include <string_view>

#include "probes/launch.h"

namespace lockstep::probes::nccl {
namespace {

constexpr int kGroupCallEvent = 256;
constexpr int kCollectiveCallEvent = 512;
constexpr int kMessageCallEvent = 1024;

int event_mask = 0;

bool is_message(const StagedTask& task) {
  const std::string_view function = task.function;
  return function == "Send" || function == "Recv";
}

void* find(void* library, const char* name) {
  void* address = library == nullptr ? nullptr : dlsym(library, name);
  if (address == nullptr) throw std::runtime_error(dlerror());
  return address;
}

void check(Result result) {
  if (result != kSuccess) throw std::runtime_error("the plugin returned an error");
}

}  // namespace

StandIn::StandIn(int version, uint64_t id, int size, int place, const char* name)
    : library_(dlopen(first_set({"NCCL_PROFILER_PLUGIN"}, PLUGIN_PATH), RTLD_NOW | RTLD_LOCAL)),
      place_(place) {
  if (version == 4) {
    v4_ = static_cast<const ProfilerV4*>(find(library_, "ncclProfiler_v4"));
    check(v4_->init(&context_, &event_mask, name, id, 1, size, place, nullptr));
  } else {
    v5_ = static_cast<const ProfilerV5*>(find(library_, "ncclProfiler_v5"));
    check(v5_->init(&context_, id, &event_mask, name, 1, size, place, nullptr));
  }
}

StandIn::~StandIn() {
  if (context_ != nullptr) (v4_ != nullptr ? v4_->finalize : v5_->finalize)(context_);
  dlclose(library_);
}

int StandIn::mask() { return event_mask; }

const void* StandIn::symbol(const char* name) const { return find(library_, name); }

void* StandIn::start(const EventV5& event, void* context) {
  void* handle = nullptr;
  if (v5_ != nullptr) {
    EventV5 copy = event;
    check(v5_->start_event(context, &handle, &copy));
  } else {
    EventV4 copy;
    std::memcpy(&copy, &event, sizeof copy);
    std::memset(&copy, 0xff, offsetof(EventV4, parent));  // NCCL need not clear the padding
    copy.type = static_cast<uint8_t>(event.type);
    check(v4_->start_event(context, &handle, &copy));
  }
  return handle;
}

void StandIn::stop(void* handle) {
  if (handle != nullptr) check((v4_ != nullptr ? v4_->stop_event : v5_->stop_event)(handle));
}

// From version 5, whoever asks for tasks is also told of the calls that made them.
void StandIn::announce(std::span<const StagedTask> tasks) {
  void* group = start({.type = kGroupCallEvent}, context_);
  for (const StagedTask& task : tasks) {
    const uint64_t type = is_message(task) ? kMessageCallEvent : kCollectiveCallEvent;
    stop(start({.type = type, .parent = group}, context_));
  }
  stop(group);
}

void* StandIn::start_tasks(std::span<StagedTask> tasks) {
  if ((event_mask & kChannelEvent) == 0) return nullptr;
  if (v5_ != nullptr) announce(tasks);
  void* plan = start({.type = kPlanEvent}, context_);
  for (StagedTask& task : tasks) {
    EventV5 event{.parent = v4_ != nullptr ? plan : nullptr, .rank = place_};
    if (is_message(task)) {
      event.type = kMessageEvent;
      event.message = {task.function, nullptr, task.datatype, task.count, task.peer, task.channels};
    } else {
      event.type = kCollectiveEvent;
      event.collective = {.sequence = task.sequence,
                          .function = task.function,
                          .count = task.count,
                          .root = task.peer,
                          .datatype = task.datatype,
                          .channels = task.channels,
                          .algorithm = task.algorithm,
                          .protocol = task.protocol};
    }
    task.handle = start(event, context_);
  }
  return plan;
}

void* StandIn::start_channel(const StagedTask& task, int channel, uint64_t device_ns) {
  if ((event_mask & kChannelEvent) == 0) return nullptr;
  return start(
      {.type = kChannelEvent, .parent = task.handle, .channel = {static_cast<uint8_t>(channel), device_ns}},
      context_);
}

void StandIn::stop_channel(void* handle, uint64_t device_ns) {
  if (handle == nullptr) return;
  check((v4_ != nullptr ? v4_->record_state : v5_->record_state)(handle, kChannelStopState, &device_ns));
  stop(handle);
}

}  // namespace lockstep::probes::nccl
