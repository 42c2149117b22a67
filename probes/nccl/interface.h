#pragma once

#include <cstddef>
#include <cstdint>

// As much of NCCL's profiler interface as the plugin uses. NCCL does not install its headers for it.
// Version 4 came with NCCL 2.27 and version 5 with 2.28; later releases still accept both.
namespace lockstep::probes::nccl {

using Result = int;
constexpr Result kSuccess = 0;

// Types of events, and bits of the mask that asks for them.
constexpr int kPlanEvent = 1;  // NCCL's "group": the tasks of one kernel launch
constexpr int kCollectiveEvent = 2;
constexpr int kMessageEvent = 4;
constexpr int kChannelEvent = 64;  // one channel's part of a task, on the device

constexpr int kChannelStopState = 22;  // its details begin with the device's time, in nanoseconds

struct CollectiveEvent {
  uint64_t sequence;  // counted for each function apart
  const char* function;
  const void* input;
  void* output;
  size_t count;
  int root;
  const char* datatype;
  uint8_t channels;
  uint8_t warps;
  const char* algorithm;
  const char* protocol;
};

struct MessageEvent {
  const char* function;
  void* buffer;
  const char* datatype;
  size_t count;
  int peer;
  uint8_t channels;
};

struct ChannelEvent {
  uint8_t channel;
  uint64_t device_ns;
};

// Version 5 widens `type`, and appends fields that we do not read.
template <class Type>
struct Event {
  Type type;
  void* parent;
  int rank;
  union {
    CollectiveEvent collective;
    MessageEvent message;
    ChannelEvent channel;
  };
};
using EventV4 = Event<uint8_t>;
using EventV5 = Event<uint64_t>;
static_assert(offsetof(EventV4, collective) == 24 && offsetof(EventV5, collective) == 24);

using InitV4 = Result(void** context, int* mask, const char* name, uint64_t id, int nodes, int size,
                      int place, void* logger);
using InitV5 = Result(void** context, uint64_t id, int* mask, const char* name, int nodes, int size,
                      int place, void* logger);

template <class Init, class Described>
struct Profiler {
  const char* name;
  Init* init;  // once for each communicator
  Result (*start_event)(void* context, void** handle, Described* event);
  Result (*stop_event)(void* handle);
  Result (*record_state)(void* handle, int state, void* details);
  Result (*finalize)(void* context);
};
using ProfilerV4 = Profiler<InitV4, EventV4>;
using ProfilerV5 = Profiler<InitV5, EventV5>;

}  // namespace lockstep::probes::nccl
