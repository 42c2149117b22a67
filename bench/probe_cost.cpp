// Prints what a record costs, as lines of "KIND NANOSECONDS", one for each batch. See probes.py.
//
// Batches are smaller than the queue, and another thread drains it between them. So every record is written,
// into memory that a reader has had in its cache.

#include <mpi.h>

#include <chrono>
#include <cstdio>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/probes/nccl_stand_in.h"
#include "tests/probes/own_ring.h"

namespace lockstep::probes {
namespace {

constexpr size_t kRounds = 5000;

double time_ns(auto round) {
  const auto start = std::chrono::steady_clock::now();
  for (size_t done = 0; done < kRounds; ++done) round();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

struct Meter {
  OwnRing ring;
  int batches;

  void measure(const char* kind, size_t records_a_round, auto recorded, auto bare) {
    const size_t records = kRounds * records_a_round;
    for (int batch = 0; batch < batches; ++batch) {
      const double added_ns = time_ns(recorded) - time_ns(bare);
      if (std::async(std::launch::async, [&] { return ring.drain().size(); }).get() != records)
        throw std::runtime_error(std::string("records of ") + kind + " are missing");
      std::printf("%s %.1f\n", kind, added_ns / static_cast<double>(records));
    }
  }
};

// The same calls through the probe and past it, chosen so that none waits for the other rank.
void measure_mpi(Meter& meter) {
  float in = 0;
  float out = 0;
  const auto reduce = [&](auto all_reduce) {
    return [&, all_reduce] { all_reduce(&in, &out, 0, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); };
  };
  meter.measure("mpi_collective", 1, reduce(MPI_Allreduce), reduce(PMPI_Allreduce));

  const auto exchange = [&](auto receive, auto send, auto wait) {
    return [&, receive, send, wait] {
      std::array<MPI_Request, 2> requests{};
      receive(&out, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, &requests[0]);
      send(&in, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD, &requests[1]);
      wait(2, requests.data(), MPI_STATUSES_IGNORE);
    };
  };
  meter.measure("mpi_request", 2, exchange(MPI_Irecv, MPI_Isend, MPI_Waitall),
                exchange(PMPI_Irecv, PMPI_Isend, PMPI_Waitall));
}

// All events of a collective, on one thread. The baseline is a group of one, whose events the plugin turns
// away.
void measure_nccl(Meter& meter) {
  nccl::StandIn followed(5, 1, 2, 0);
  nccl::StandIn ignored(5, 2, 1, 0);
  for (const uint8_t channels : {uint8_t{2}, uint8_t{16}}) {
    const auto all_reduce = [channels](nccl::StandIn& nccl) {
      return [&nccl, channels] {
        nccl::StagedTask task{.channels = channels};
        nccl.launch(task);
        nccl.run(task);
      };
    };
    meter.measure(("nccl_" + std::to_string(channels)).c_str(), 1, all_reduce(followed), all_reduce(ignored));
  }
}

// Without spinning, which would take a core from the rank that measures.
void wait_for_all() {
  MPI_Request request = MPI_REQUEST_NULL;
  PMPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int is_done = 0; is_done == 0; PMPI_Test(&request, &is_done, MPI_STATUS_IGNORE))
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace
}  // namespace lockstep::probes

int main(int argc, char** argv) try {
  using namespace lockstep::probes;
  if (argc != 2)
    throw std::invalid_argument("give the number of batches, and run two ranks under the MPI probe");
  Meter meter{OwnRing([] { MPI_Init(nullptr, nullptr); }), std::stoi(argv[1])};
  if (meter.ring->identity.rank == 0) {
    measure_mpi(meter);
    measure_nccl(meter);
  }
  wait_for_all();
  return MPI_Finalize();
} catch (const std::exception& error) {
  std::fprintf(stderr, "probe_cost: %s\n", error.what());
  return 1;
}
