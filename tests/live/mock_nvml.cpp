// Like an older driver, it has no nvmlDeviceGetCurrentClocksEventReasons.

#include "tests/live/mock_nvml.h"

#include <condition_variable>
#include <mutex>

namespace lockstep::testing {
namespace {

enum Status : int { kSuccess = 0, kInvalidArgument = 2, kInsufficientSize = 7, kGpuIsLost = 15 };

struct Process {
  unsigned pid;
  uint64_t memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

std::mutex mutex;
std::condition_variable changed;
MockDriver state;

// A handle is the GPU's index.
MockGpu gpu_of(uintptr_t handle) {
  std::unique_lock lock(mutex);
  changed.wait(lock, [] { return !state.hangs; });
  return handle < state.gpus.size() ? state.gpus[handle] : MockGpu{.is_lost = true};
}

template <class T>
Status give(T* place, T value) {
  *place = value;
  return kSuccess;
}

}  // namespace

void set_mock_driver(const MockDriver& driver) {
  const std::scoped_lock lock(mutex);
  state = driver;
  changed.notify_all();
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Status nvmlInit_v2() { return kSuccess; }
Status nvmlDeviceGetCount_v2(unsigned* count) {
  const std::scoped_lock lock(mutex);
  return give(count, static_cast<unsigned>(state.gpus.size()));
}
Status nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t* handle) {
  return give<uintptr_t>(handle, index);
}

Status nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t handle, unsigned* count, Process* processes) {
  const MockGpu gpu = gpu_of(handle);
  if (gpu.is_lost) return kGpuIsLost;
  const bool fits = gpu.memory.size() <= *count;
  *count = static_cast<unsigned>(gpu.memory.size());
  if (!fits) return kInsufficientSize;
  for (const auto& [pid, memory] : gpu.memory) *processes++ = {.pid = pid, .memory = memory};
  return kSuccess;
}

Status nvmlDeviceGetPcieThroughput(uintptr_t, int counter, unsigned* rate) {
  return give(rate, counter == 0 ? 10U : 20U);
}
Status nvmlDeviceGetCurrPcieLinkWidth(uintptr_t handle, unsigned* width) {
  return give(width, gpu_of(handle).pcie_width);
}
Status nvmlDeviceGetMaxPcieLinkWidth(uintptr_t, unsigned* width) { return give(width, 16U); }
Status nvmlDeviceGetCurrPcieLinkGeneration(uintptr_t, unsigned* generation) { return give(generation, 4U); }
Status nvmlDeviceGetMaxPcieLinkGeneration(uintptr_t, unsigned* generation) { return give(generation, 5U); }
Status nvmlDeviceGetClockInfo(uintptr_t handle, int clock, unsigned* mhz) {
  return clock == 1 ? give(mhz, gpu_of(handle).clock_mhz) : kInvalidArgument;
}
Status nvmlDeviceGetMaxClockInfo(uintptr_t, int clock, unsigned* mhz) {
  return clock == 1 ? give(mhz, 1980U) : kInvalidArgument;
}
Status nvmlDeviceGetCurrentClocksThrottleReasons(uintptr_t handle, uint64_t* reasons) {
  return give(reasons, gpu_of(handle).throttle_reasons);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace lockstep::testing
