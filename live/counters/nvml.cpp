#include "live/counters/nvml.h"

#include <dlfcn.h>

#include <algorithm>

namespace lockstep::live {
namespace {

// Values and layout as in nvml.h, API version 13.
constexpr int kSuccess = 0;
constexpr int kInsufficientSize = 7;
constexpr int kFunctionNotFound = 13;
constexpr int kGpuIsLost = 15;
constexpr int kMultiprocessorClock = 1;
constexpr int kPcieSent = 0;
constexpr int kPcieReceived = 1;

struct ProcessInfo {
  unsigned pid;
  uint64_t memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};
static_assert(sizeof(ProcessInfo) == 24);

}  // namespace

template <class... Arguments>
int Nvml::call(const char* function, Arguments... arguments) const {
  const auto address = reinterpret_cast<int (*)(Arguments...)>(::dlsym(*loaded_, function));
  return address == nullptr ? kFunctionNotFound : address(arguments...);
}

void Nvml::load() {
  loaded_ = ::dlopen(library_.c_str(), RTLD_NOW | RTLD_LOCAL);
  unsigned count = 0;
  if (*loaded_ == nullptr || call("nvmlInit_v2") != kSuccess ||
      call("nvmlDeviceGetCount_v2", &count) != kSuccess)
    return;
  for (unsigned index = 0; index < count; ++index) {
    // It fails for the GPUs that the scheduler gave to other jobs.
    if (Gpu gpu; call("nvmlDeviceGetHandleByIndex_v2", index, &gpu.handle) == kSuccess) gpus_.push_back(gpu);
  }
}

void Nvml::read(Gpu& gpu) const {
  constexpr unsigned kUsualProcesses = 64;
  std::vector<ProcessInfo> processes;
  unsigned count = 0;
  int status = kInsufficientSize;
  for (int attempt = 0; attempt < 2 && status == kInsufficientSize; ++attempt) {
    processes.resize(count += kUsualProcesses);
    status = call("nvmlDeviceGetComputeRunningProcesses_v3", gpu.handle, &count, processes.data());
  }
  gpu.figures.is_unresponsive = status == kGpuIsLost;
  if (status != kSuccess) return;
  processes.resize(count);
  gpu.memory.clear();
  for (const ProcessInfo& process : processes) gpu.memory[static_cast<pid_t>(process.pid)] = process.memory;
  if (processes.empty()) return;

  const auto figure = [&](const char* function, auto... which) {
    unsigned value = 0;
    if (call(function, gpu.handle, which..., &value) != kSuccess) return 0;
    return static_cast<int32_t>(std::min<unsigned>(value, INT32_MAX));
  };
  constexpr int64_t kKilobyte = 1024;
  gpu.figures = {.pcie_sent_rate = kKilobyte * figure("nvmlDeviceGetPcieThroughput", kPcieSent),
                 .pcie_received_rate = kKilobyte * figure("nvmlDeviceGetPcieThroughput", kPcieReceived),
                 .pcie_width = figure("nvmlDeviceGetCurrPcieLinkWidth"),
                 .pcie_most_width = figure("nvmlDeviceGetMaxPcieLinkWidth"),
                 .pcie_generation = figure("nvmlDeviceGetCurrPcieLinkGeneration"),
                 .pcie_most_generation = figure("nvmlDeviceGetMaxPcieLinkGeneration"),
                 .clock_mhz = figure("nvmlDeviceGetClockInfo", kMultiprocessorClock),
                 .most_clock_mhz = figure("nvmlDeviceGetMaxClockInfo", kMultiprocessorClock)};
  // Older drivers have only the second name.
  for (const char* function :
       {"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"}) {
    if (call(function, gpu.handle, &gpu.figures.throttle_reasons) == kSuccess) break;
  }
}

std::map<pid_t, Device> Nvml::read() {
  if (!loaded_) load();
  std::map<pid_t, Device> devices;
  std::map<pid_t, uint64_t> most_memory;
  for (Gpu& gpu : gpus_) {
    read(gpu);
    for (const auto& [pid, memory] : gpu.memory) {
      if (devices.contains(pid) && memory <= most_memory[pid]) continue;
      most_memory[pid] = memory;
      devices[pid] = gpu.figures;
    }
  }
  return devices;
}

}  // namespace lockstep::live
