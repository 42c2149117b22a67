// The start and end of MPI, and the calls in which it makes communicators.

#include <cstdio>

#include "probes/mpi_tuner/classes.h"
#include "probes/mpi_tuner/gate.h"
#include "probes/mpi_tuner/variables.h"
#include "probes/mpi_tuner/wrap.h"

namespace lockstep::probes::mpi_tuner {
namespace {

// All ranks tune, or none. The first that cannot says why.
void start_tuning() {
  int rank = 0;
  int size = 0;
  PMPI(Comm_rank)(MPI_COMM_WORLD, &rank);
  PMPI(Comm_size)(MPI_COMM_WORLD, &size);
  if (size < 2) return;
  const std::string obstacle = open_variables();
  int objector = obstacle.empty() ? size : rank;
  PMPI(Allreduce)(MPI_IN_PLACE, &objector, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (objector == rank)
    std::fprintf(stderr, "lockstep: warning: MPI's collectives are not tuned: %s\n", obstacle.c_str());
  if (objector < size) return;
  start_classes();
  mpi::is_recording.store(true, std::memory_order_release);
}

int initialize(auto next, auto... arguments) {
  if (next == nullptr) return MPI_ERR_OTHER;
  const bool may_tune = tuner::is_asked_to_tune() && mpi::is_familiar();
  const int result = next(arguments...);
  if (may_tune && result == MPI_SUCCESS) start_tuning();
  return result;
}

constexpr auto kCreate = [](auto next, auto... arguments) {
  gate.enter();
  const int result = next(arguments...);
  gate.leave();
  return result;
};

// It may take its methods during any later call of MPI's, so it never leaves the gate.
constexpr auto kCreateLater = [](auto next, auto... arguments) {
  static constinit std::atomic<bool> has_entered;
  gate.enter();
  if (has_entered.exchange(true)) {
    gate.leave();
  } else if (int rank = 0; PMPI(Comm_rank)(MPI_COMM_WORLD, &rank) == MPI_SUCCESS && rank == 0) {
    std::fputs("lockstep: warning: after MPI_Comm_idup, no further algorithms are tried.\n", stderr);
  }
  return next(arguments...);
};

}  // namespace

LOCKSTEP_WRAP(Comm_idup, 3, kCreateLater)
LOCKSTEP_WRAP(Comm_dup, 2, kCreate)
LOCKSTEP_WRAP(Comm_dup_with_info, 3, kCreate)
LOCKSTEP_WRAP(Comm_split, 4, kCreate)
LOCKSTEP_WRAP(Comm_split_type, 5, kCreate)
LOCKSTEP_WRAP(Comm_create, 3, kCreate)
LOCKSTEP_WRAP(Comm_create_group, 4, kCreate)
LOCKSTEP_WRAP(Cart_create, 6, kCreate)
LOCKSTEP_WRAP(Cart_sub, 3, kCreate)
LOCKSTEP_WRAP(Graph_create, 6, kCreate)
LOCKSTEP_WRAP(Dist_graph_create, 9, kCreate)
LOCKSTEP_WRAP(Dist_graph_create_adjacent, 10, kCreate)
LOCKSTEP_WRAP(Intercomm_create, 6, kCreate)
LOCKSTEP_WRAP(Intercomm_merge, 3, kCreate)
// These make communicators for their own use.
LOCKSTEP_WRAP(Win_create, 6, kCreate)
LOCKSTEP_WRAP(Win_create_dynamic, 3, kCreate)
LOCKSTEP_WRAP(Win_allocate, 6, kCreate)
LOCKSTEP_WRAP(Win_allocate_shared, 6, kCreate)
LOCKSTEP_WRAP(File_open, 5, kCreate)
LOCKSTEP_WRAP(File_set_view, 6, kCreate)

}  // namespace lockstep::probes::mpi_tuner

using namespace lockstep::probes::mpi_tuner;

LOCKSTEP_EXPORT int MPI_Init(int* argc, char*** argv) { return initialize(LOCKSTEP_NEXT(Init), argc, argv); }

LOCKSTEP_EXPORT int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return initialize(LOCKSTEP_NEXT(Init_thread), argc, argv, required, provided);
}

LOCKSTEP_EXPORT int MPI_Finalize() {
  if (lockstep::probes::mpi::is_recording.exchange(false)) finish_classes();
  close_variables();
  const auto next = LOCKSTEP_NEXT(Finalize);
  return next == nullptr ? MPI_ERR_OTHER : next();
}
