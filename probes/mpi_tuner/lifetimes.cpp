// The start and end of MPI, and the calls in which it makes communicators.

#include <cstdio>

#include "probes/mpi/creations.h"
#include "probes/mpi_tuner/classes.h"
#include "probes/mpi_tuner/gate.h"
#include "probes/mpi_tuner/variables.h"
#include "probes/mpi_tuner/wrap.h"

namespace lockstep::probes::mpi_tuner {
namespace {

// All ranks tune, or none. The first that cannot says why.
void start_tuning(bool is_fortran) {
  int rank = 0;
  int size = 0;
  PMPI(Comm_rank)(MPI_COMM_WORLD, &rank);
  PMPI(Comm_size)(MPI_COMM_WORLD, &size);
  if (size < 2) return;
  const std::string obstacle = is_fortran ? "calls from Fortran cannot be seen." : open_variables();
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
  if (may_tune && result == MPI_SUCCESS) start_tuning(false);
  return result;
}

// Open MPI's Fortran bindings go past MPI_Init. Such a rank still has to tell the others that it cannot tune.
template <mpi::SymbolName name>
void initialize_from_fortran(auto*... arguments) {
  const bool may_tune = tuner::is_asked_to_tune() && mpi::is_familiar();
  if (const auto next = mpi::symbol<void (*)(decltype(arguments)...), name>()) next(arguments...);
  int has_started = 0;
  if (may_tune && PMPI(Initialized)(&has_started) == MPI_SUCCESS && has_started != 0) start_tuning(true);
}

constexpr auto kCreate = [](auto next, auto... arguments) {
  gate.enter();
  const int result = next(arguments...);
  gate.leave();
  return result;
};

// It may take its methods during any later call of MPI's, so it never leaves the gate.
constexpr auto kCreateLater = [](auto next, MPI_Comm parent, auto... arguments) {
  static constinit std::atomic<bool> has_entered;
  gate.enter();
  if (has_entered.exchange(true)) {
    gate.leave();
  } else if (int rank = 0; PMPI(Comm_rank)(parent, &rank) == MPI_SUCCESS && rank == 0) {
    std::fputs("lockstep: warning: after MPI_Comm_idup, no further algorithms are tried.\n", stderr);
  }
  return next(parent, arguments...);
};

}  // namespace

LOCKSTEP_WRAP_CREATIONS(kCreate, kCreateLater, kCreate)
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

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
LOCKSTEP_EXPORT void mpi_init_(int* error) { initialize_from_fortran<"mpi_init_">(error); }
LOCKSTEP_EXPORT void mpi_init_f08_(int* error) { initialize_from_fortran<"mpi_init_f08_">(error); }
LOCKSTEP_EXPORT void mpi_init_thread_(int* required, int* provided, int* error) {
  initialize_from_fortran<"mpi_init_thread_">(required, provided, error);
}
LOCKSTEP_EXPORT void mpi_init_thread_f08_(int* required, int* provided, int* error) {
  initialize_from_fortran<"mpi_init_thread_f08_">(required, provided, error);
}
}
// NOLINTEND(readability-identifier-naming)

LOCKSTEP_EXPORT int MPI_Finalize() {
  if (lockstep::probes::mpi::is_recording.exchange(false)) finish_classes();
  close_variables();
  const auto next = LOCKSTEP_NEXT(Finalize);
  return next == nullptr ? MPI_ERR_OTHER : next();
}
