#include "probes/nccl/task.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "probes/probe.h"

namespace lockstep::probes::nccl {
namespace {

struct Function {
  std::string_view name;
  int32_t op;
};

constexpr auto kFunctions = std::to_array<Function>({
    {"AllReduce", kLockstepAllReduce},
    {"AllGather", kLockstepAllGather},
    {"ReduceScatter", kLockstepReduceScatter},
    {"Broadcast", kLockstepBroadcast},
    {"Reduce", kLockstepReduce},
    {"AlltoAll", kLockstepAllToAll},
    {"Gather", kLockstepGather},
    {"Scatter", kLockstepScatter},
});

struct Datatype {
  std::string_view name;
  int32_t type;
  int64_t bytes;
};

constexpr auto kDatatypes = std::to_array<Datatype>({
    {"ncclBfloat16", kLockstepBfloat16, 2},
    {"ncclFloat32", kLockstepFloat32, 4},
    {"ncclInt8", kLockstepInt8, 1},
    {"ncclFloat16", kLockstepFloat16, 2},
    {"ncclFloat64", kLockstepFloat64, 8},
    {"ncclInt32", kLockstepInt32, 4},
    {"ncclUint32", kLockstepUint32, 4},
    {"ncclInt64", kLockstepInt64, 8},
    {"ncclUint64", kLockstepUint64, 8},
    {"ncclFloat8e4m3", kLockstepFloat8, 1},
    {"ncclFloat8e5m2", kLockstepFloat8, 1},
    {"ncclUint8", kLockstepUint8, 1},
    {"Unknown", kLockstepUint8, 1},  // the one type that NCCL has no name for
});

std::string_view text(const char* name) { return name == nullptr ? "" : name; }

Task with_payload(int32_t op, size_t count, const char* datatype) {
  Task task{.op = op, .bytes = -1, .type = kLockstepUnknownType, .peer = -1};
  const auto* known = std::ranges::find(kDatatypes, text(datatype), &Datatype::name);
  if (known == kDatatypes.end()) return task;
  task.type = known->type;
  if (__builtin_mul_overflow(count, known->bytes, &task.bytes)) task.bytes = -1;
  return task;
}

int64_t divide_up(int64_t amount, int64_t unit) { return ((amount - 1) / unit) + 1; }

// A message is dealt out in multiples of 4 KiB, and a channel that is left with nothing does not report.
int busy_channels(int64_t bytes, int channels) {
  constexpr int64_t kUnit = 4096;
  if (bytes <= 0 || channels == 0) return std::min(channels, 1);
  const int64_t units = divide_up(bytes, kUnit);
  return static_cast<int>(divide_up(units, divide_up(units, channels)));
}

// NCCL gives no count of channels for what is reduced in the network, though they do report.
bool reduces_in_network(std::string_view algorithm) {
  return algorithm.starts_with("COLLNET") || algorithm == "NVLS";
}

}  // namespace

Task task_of(const CollectiveEvent& event, int group_size) {
  const auto* known = std::ranges::find(kFunctions, text(event.function), &Function::name);
  const int32_t op = known == kFunctions.end() ? kLockstepOther : known->op;
  const bool counts_a_share = op == kLockstepReduceScatter || op == kLockstepAllToAll;
  Task task = with_payload(op, event.count * (counts_a_share ? group_size : 1), event.datatype);
  if (op == kLockstepBroadcast || op == kLockstepReduce || op == kLockstepGather || op == kLockstepScatter)
    task.peer = event.root;
  task.channels = event.channels == 0 && reduces_in_network(text(event.algorithm)) ? 1 : event.channels;
  return task;
}

Task task_of(const MessageEvent& event, int place) {
  const int32_t op = text(event.function) == "Send" ? kLockstepSend : kLockstepRecv;
  Task task = with_payload(op, event.count, event.datatype);
  task.peer = event.peer;
  // No channel reports a rank's copy to itself.
  task.channels = event.peer == place ? 0 : busy_channels(task.bytes, event.channels);
  return task;
}

}  // namespace lockstep::probes::nccl
