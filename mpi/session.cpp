#include "mpi/session.h"

#include <fmt/core.h>
#include <mpi.h>

#include <cstdlib>
#include <thread>

#include "core/text.h"
#include "core/threads.h"
#include "mpi/mpi_exchange.h"

namespace lockstep::mpi {
namespace {

std::optional<int64_t> variable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? std::nullopt : parse_integer(text);
}

// PMIx, Open MPI's own launcher, PMI (MPICH, Intel MPI, srun --mpi=pmi2) and Cray's PALS.
bool launched() {
  return std::ranges::any_of(std::array{"PMIX_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PALS_RANKID"},
                             [](const char* name) { return variable(name).has_value(); });
}

int count_processes_on_node() {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int size = 1;
  MPI_Comm_size(node, &size);
  MPI_Comm_free(&node);
  return size;
}

}  // namespace

Session::Session() : uses_mpi_(launched()) {
  if (!uses_mpi_) {
    if (const int64_t tasks = variable("SLURM_STEP_NUM_TASKS").value_or(1); tasks > 1) {
      throw Error(
          fmt::format("srun started {} tasks without MPI support. Run it as `srun --mpi=pmix`.", tasks));
    }
    exchange_ = std::make_unique<SoloExchange>();
    return;
  }
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  processes_on_node_ = count_processes_on_node();
  exchange_ = std::make_unique<MpiExchange>();
}

Session::~Session() {
  if (uses_mpi_) MPI_Finalize();
}

int Session::default_threads() const {
  const int on_node = static_cast<int>(std::thread::hardware_concurrency());
  const auto share = static_cast<int>(variable("SLURM_CPUS_PER_TASK").value_or(on_node / processes_on_node_));
  return std::max(1, std::min(usable_cores(), share));
}

void Session::abort(int status) {
  MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

}  // namespace lockstep::mpi
