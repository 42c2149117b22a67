// A job without GPUs that plays NCCL's part towards the tuner plugin, with a process for each rank. It fails
// where NCCL would hang or crash: if ranks choose differently, or one touches a cell that is not available.
// Its kernels' times come from a model. Rank 0 prints a line of JSON for every hundredth step.

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <stdexcept>

#include "probes/nccl/tuner_interface.h"
#include "tests/probes/nccl_ranks.h"
#include "tests/probes/nccl_stand_in.h"

namespace lockstep::probes::nccl {
namespace {

constexpr const char* kUsage =
    "usage: nccl_tuned_job [--interface 4|5|6] [--steps 8000] [--id N] [--function "
    "AllReduce|AllGather|Broadcast]\n"
    "                      [--change-at STEP] [--pause-at STEP] [--odd-rank 1 --odd-variable NAME=VALUE]\n"
    "                      [--kernels planned|other]\n";

constexpr int kRanks = 3;
constexpr std::array kAlgorithms{"TREE",      "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS",
                                 "NVLS_TREE", "PAT"};
constexpr std::array kProtocols{"LL", "LL128", "SIMPLE"};
enum Cell : int { kTreeLl, kTreeLl128, kTreeSimple, kRingLl, kRingLl128, kRingSimple, kNvlsSimple = 14 };
using CostTable = std::array<float, kAlgorithms.size() * kProtocols.size()>;

constexpr int kMostChannels = 32;
constexpr size_t kLargestChunk = 1 << 20;
constexpr size_t kBytes = 3 << 20;

struct Kernel {
  int cell = kRingSimple;
  int channels = 16;
  size_t chunk_bytes = 512 << 10;

  bool operator==(const Kernel&) const = default;
};

struct Meeting {
  pthread_barrier_t barrier;
  std::array<std::array<Kernel, kRanks>, 2> kernels;  // of even and odd steps
};

double transfer_seconds(const Kernel& kernel, bool has_changed) {
  const Kernel best = has_changed ? Kernel{kRingLl, 24, 256 << 10} : Kernel{kTreeLl128, 6, 64 << 10};
  const double channels_off = std::log2(static_cast<double>(kernel.channels) / best.channels);
  const double chunk_off =
      std::log2(static_cast<double>(kernel.chunk_bytes) / static_cast<double>(best.chunk_bytes));
  return (has_changed ? 4e-4 : 1e-4) * (kernel.cell == best.cell ? 1 : 1.4) *
         (1 + (0.3 * channels_off * channels_off)) * (1 + (0.05 * chunk_off * chunk_off));
}

CostTable costs_in(int step, bool is_registered) {
  CostTable costs;
  costs.fill(-1);
  for (const Cell cell : {kTreeLl, kTreeLl128, kRingLl, kRingLl128}) costs[cell] = 20;
  costs[kRingSimple] = 10;
  if (step % 13 == 12) costs[kTreeLl128] = -1;  // as for another datatype
  if (is_registered) costs[kNvlsSimple] = 30;
  return costs;
}

void check(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

class Rank {
 public:
  Rank(const Options& options, int rank, Meeting& meeting)
      : options_(options),
        rank_(rank),
        meeting_(meeting),
        version_(options.whole("--interface")),
        nccl_(std::min(version_, 5), options.whole("--id"), kRanks, rank),
        plugin_(nccl_.symbol(("ncclTunerPlugin_v" + std::to_string(version_)).c_str())) {
    const Result result = version_ == 4 ? as<TunerV4>().init(kRanks, 1, nullptr, &context_)
                                        : as<TunerV5>().init(&context_, options.whole("--id"), kRanks, 1,
                                                             nullptr, nullptr, nullptr);
    check(result == kSuccess, "init failed");
  }

  void run() {
    for (int step = 0; step < options_.whole("--steps"); ++step) {
      if (rank_ == 0 && step == options_.whole("--pause-at")) {
        dprintf(STDERR_FILENO, "paused until a line is read\n");
        std::getchar();
      }
      run_step(step);
    }
    const auto finalize = version_ == 4 ? as<TunerV4>().finalize : as<TunerV5>().finalize;
    check(finalize(context_) == kSuccess, "finalize failed");
  }

 private:
  template <class Plugin>
  [[nodiscard]] const Plugin& as() const {
    return *static_cast<const Plugin*>(plugin_);
  }

  Kernel ask(int step) {
    const std::string& name = options_.text("--function");
    const int function =
        std::map<std::string, int>{{"Broadcast", 0}, {"AllGather", 2}, {"AllReduce", 4}}.at(name);
    const bool is_registered = (step + rank_) % 3 == 0;
    const CostTable offered = costs_in(step, is_registered);
    CostTable costs = offered;
    int channels = 0;
    Query* query = version_ == 4 ? as<TunerV4>().query : as<TunerV5>().query;
    check(query(context_, function, kBytes, 1, costs.data(), kAlgorithms.size(), kProtocols.size(),
                is_registered ? 1 : 0, &channels) == kSuccess,
          "a query failed");

    Kernel kernel;
    for (int cell = 0; cell < std::ssize(costs); ++cell) {
      check(offered[cell] >= 0 || costs[cell] == offered[cell], "an unavailable cell was chosen");
      if (costs[cell] >= 0 && costs[cell] < costs[kernel.cell]) kernel.cell = cell;
    }
    if (channels != 0) kernel.channels = std::min(channels, kMostChannels);
    if (version_ == 6) {
      check(as<TunerV6>().query_chunk(context_, function, kBytes / kernel.channels, kernel.cell / 3,
                                      kernel.cell % 3, 1, &kernel.chunk_bytes) == kSuccess,
            "a query for a chunk failed");
      kernel.chunk_bytes = std::min(kernel.chunk_bytes, kLargestChunk);
    }
    return kernel;
  }

  void run_step(int step) {
    const Kernel kernel = ask(step);
    auto& kernels = meeting_.kernels[step % 2];
    kernels[rank_] = kernel;
    pthread_barrier_wait(&meeting_.barrier);
    check(std::ranges::count(kernels, kernel) == kRanks, "ranks chose differently");

    const double seconds = transfer_seconds(kernel, step >= options_.whole("--change-at"));
    // Now and then two halves were grouped into the one query, and each takes no time to speak of.
    if (step % 17 == 16) {
      for (int half = 0; half < 2; ++half) execute(kernel, kBytes / 2, 1e-6);
    } else {
      execute(kernel, kBytes, own_seconds(step, seconds));
    }
    if (rank_ != 0 || step % 100 != 0 || step % 13 == 12) return;
    dprintf(STDOUT_FILENO, "{\"step\": %d, \"kernel\": [\"%s\", \"%s\", %d, %zu], \"seconds\": %g}\n", step,
            kAlgorithms[kernel.cell / 3], kProtocols[kernel.cell % 3], kernel.channels, kernel.chunk_bytes,
            seconds);
  }

  double own_seconds(int step, double transfer) {
    const double noisy = transfer * std::uniform_real_distribution(0.98, 1.02)(random_);
    if (options_.text("--function") == "Broadcast") return rank_ == 0 ? 1e-6 : noisy;
    // All but the last to arrive wait, for far longer than the transfer takes.
    return noisy + (step % kRanks == rank_ ? 0 : std::uniform_real_distribution(0.0, 0.01)(random_));
  }

  void execute(const Kernel& kernel, size_t bytes, double seconds) {
    const std::string& function = options_.text("--function");
    const int cell = options_.text("--kernels") == "planned" ? kernel.cell : kNvlsSimple;
    StagedTask task{.function = function.c_str(),
                    .count = bytes / sizeof(float) / (function == "AllGather" ? kRanks : 1),
                    .channels = static_cast<uint8_t>(kernel.channels),
                    .algorithm = kAlgorithms[cell / 3],
                    .protocol = kProtocols[cell % 3],
                    .sequence = sequence_++};
    nccl_.launch(task);
    const uint64_t start_ns = device_ns_;
    device_ns_ += static_cast<uint64_t>(seconds * 1e9);
    for (int channel = 0; channel < kernel.channels; ++channel)
      nccl_.stop_channel(nccl_.start_channel(task, channel, start_ns), channel == 0 ? device_ns_ : start_ns);
  }

  const Options& options_;
  int rank_;
  Meeting& meeting_;
  int version_;
  StandIn nccl_;
  const void* plugin_;
  void* context_ = nullptr;
  uint64_t sequence_ = 0;
  uint64_t device_ns_ = uint64_t{1'000'000'000'000} * (rank_ + 1);  // devices' clocks are far apart
  std::minstd_rand random_{static_cast<unsigned>(rank_) + 1};
};

int run_job(const Options& options) {
  auto& meeting = *static_cast<Meeting*>(shared_memory(sizeof(Meeting)));
  pthread_barrierattr_t shared;
  pthread_barrierattr_init(&shared);
  pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&meeting.barrier, &shared, kRanks);
  std::string variable = options.text("--odd-variable");
  return run_ranks(kRanks, [&](int rank) {
    if (rank == options.whole("--odd-rank") && !variable.empty()) putenv(variable.data());
    Rank(options, rank, meeting).run();
  });
}

}  // namespace
}  // namespace lockstep::probes::nccl

int main(int argc, char** argv) try {
  using namespace lockstep::probes::nccl;
  return run_job(Options({argv + 1, argv + argc}, {{"--interface", "6"},
                                                   {"--steps", "8000"},
                                                   {"--id", std::to_string(getpid())},
                                                   {"--function", "AllReduce"},
                                                   {"--change-at", "1000000000"},
                                                   {"--pause-at", "-1"},
                                                   {"--odd-rank", "1"},
                                                   {"--odd-variable", ""},
                                                   {"--kernels", "planned"}}));
} catch (const std::exception& error) {
  std::fprintf(stderr, "nccl_tuned_job: %s\n%s", error.what(), lockstep::probes::nccl::kUsage);
  return 2;
}
