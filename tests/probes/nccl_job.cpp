// A job without GPUs that drives the NCCL plugin: a process for each rank, each with a proxy thread. The
// ranks' "kernels" meet in shared memory, and wait for ever if they disagree, as NCCL's do.

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/probes/nccl_ranks.h"
#include "tests/probes/nccl_stand_in.h"

namespace lockstep::probes::nccl {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr const char* kUsage =
    "usage: nccl_job [--ranks 4] [--interface 4|5] [--steps 100] [--work-ms 10]\n"
    "                [--fault sleep|slow|mismatch|stop] [--rank 1] [--from-step 10] [--seconds S] "
    "[--slowdown 0.5]\n";

Options options_of(std::span<char*> words) {
  Options options(words, {{"--ranks", "4"},
                          {"--interface", "5"},
                          {"--steps", "100"},
                          {"--work-ms", "10"},
                          {"--fault", "none"},
                          {"--rank", "1"},
                          {"--from-step", "10"},
                          {"--seconds", "1e9"},
                          {"--slowdown", "0.5"}});
  if (!std::set<std::string>{"none", "sleep", "slow", "mismatch", "stop"}.contains(options.text("--fault")))
    throw std::invalid_argument("no such fault");
  return options;
}

// For each rank: twice the number of kernels it has started, plus one if the last is the wrong one.
using Arrivals = std::span<std::atomic<int64_t>>;

void meet(Arrivals arrivals, int rank, int64_t arrival) {
  arrivals[rank] = arrival;
  for (const auto& other : arrivals) {
    while (other != arrival && other / 2 <= arrival / 2) std::this_thread::sleep_for(100us);
  }
}

void run_rank(const Options& options, int rank, uint64_t id, Arrivals arrivals) {
  StandIn nccl(options.whole("--interface"), id, static_cast<int>(arrivals.size()), rank);
  Seconds work(options.real("--work-ms") / 1e3);
  for (int step = 0; step < options.whole("--steps"); ++step) {
    const bool is_due = rank == options.whole("--rank") && step == options.whole("--from-step");
    const std::string fault = is_due ? options.text("--fault") : "none";
    if (fault != "none") {
      const Seconds now = std::chrono::system_clock::now().time_since_epoch();
      dprintf(STDOUT_FILENO, "fault %s on rank %d in step %d at %.6f\n", fault.c_str(), rank, step,
              now.count());
    }
    if (fault == "sleep") std::this_thread::sleep_for(Seconds(options.real("--seconds")));
    if (fault == "slow") work *= 1 + options.real("--slowdown");
    if (fault == "stop") std::raise(SIGSTOP);
    std::this_thread::sleep_for(work);

    StagedTask task{.function = fault == "mismatch" ? "Broadcast" : "AllReduce"};
    const int64_t arrival = (2 * (int64_t{step} + 1)) + (fault == "mismatch" ? 1 : 0);
    const auto kernel = [&] { nccl.run(task, task.channels, [&] { meet(arrivals, rank, arrival); }); };
    std::jthread proxy;
    nccl.launch({&task, 1}, [&] { proxy = std::jthread(kernel); });
  }
}

int run_job(const Options& options) {
  const int ranks = options.whole("--ranks");
  const Arrivals arrivals(static_cast<std::atomic<int64_t>*>(shared_memory(ranks * sizeof(int64_t))), ranks);
  const uint64_t id = getpid();
  return run_ranks(ranks, [&](int rank) { run_rank(options, rank, id, arrivals); });
}

}  // namespace
}  // namespace lockstep::probes::nccl

int main(int argc, char** argv) try {
  using namespace lockstep::probes::nccl;
  return run_job(options_of({argv + 1, argv + argc}));
} catch (const std::exception& error) {
  std::fprintf(stderr, "nccl_job: %s\n%s", error.what(), lockstep::probes::nccl::kUsage);
  return 2;
}
