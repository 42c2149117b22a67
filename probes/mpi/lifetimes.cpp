// The start and end of MPI, and of its communicators.

#include "probes/launch.h"
#include "probes/mpi/creations.h"
#include "probes/mpi/intercept.h"
#include "probes/mpi/requests.h"

namespace lockstep::probes::mpi {
namespace {

void start_recording() {
  int rank = 0;
  int size = 0;
  PMPI(Comm_rank)(MPI_COMM_WORLD, &rank);
  PMPI(Comm_size)(MPI_COMM_WORLD, &size);
  // A job that uses MPI in each process alone gets its ranks from elsewhere, and another probe may know them.
  if (size < 2 || lockstep_probe_open(rank, size, launch_name()) == 0) return;
  learn_basic_types();
  join_world(rank, size);
  is_recording.store(true, std::memory_order_release);
}

int initialize(auto next, auto... arguments) {
  if (next == nullptr) return MPI_ERR_OTHER;
  // Asked first, since an MPI that only translates for another loads that one now.
  const bool may_record = is_familiar();
  const int result = next(arguments...);
  if (may_record && result == MPI_SUCCESS && !is_recording.load()) start_recording();
  return result;
}

// Making a communicator is a collective of its parent.
Operation creation_in(const Communicator& parent) {
  return {parent.group, kLockstepOther, kNoPayload, kNoPeer};
}

constexpr auto kCreate = [](auto next, MPI_Comm parent, auto... arguments) {
  const BlockingCall call(creation_in(look_up(parent)));
  const int result = next(parent, arguments...);
  const MPI_Comm* child = last_of(arguments...);
  if (result == MPI_SUCCESS && *child != MPI_COMM_NULL) remember(*child, join_like(parent, *child));
  return result;
};

// The child cannot be asked for its members yet, but they are its parent's.
int start_duplicate(decltype(&PMPI_Comm_idup) next, MPI_Comm parent, MPI_Comm* child, MPI_Request* request) {
  const auto describe = [&](auto...) { return creation_in(look_up(parent)); };
  const int result = nonblocking(describe)(next, parent, child, request);
  if (result == MPI_SUCCESS) remember(*child, join_like(parent, parent));
  return result;
}

// Only the child's members call this, so it is the child's first collective.
int create_among(decltype(&PMPI_Comm_create_group) next, MPI_Comm parent, MPI_Group members, int tag,
                 MPI_Comm* child) {
  const Communicator joined = join(parent, members, tag);
  const BlockingCall call(creation_in(joined));
  const int result = next(parent, members, tag, child);
  if (result == MPI_SUCCESS && *child != MPI_COMM_NULL) {
    remember(*child, joined);
  } else {
    lockstep_probe_leave(joined.group);
  }
  return result;
}

int free_communicator(decltype(&PMPI_Comm_free) next, MPI_Comm* comm) {
  if (comm != nullptr) leave(*comm);
  return next(comm);
}

}  // namespace

LOCKSTEP_WRAP_CREATIONS(kCreate, start_duplicate, create_among)
LOCKSTEP_WRAP(Comm_free, 1, free_communicator)
LOCKSTEP_WRAP(Comm_disconnect, 1, free_communicator)

}  // namespace lockstep::probes::mpi

using namespace lockstep::probes::mpi;

// These take no handles, so their types are the same in every MPI.

LOCKSTEP_EXPORT int MPI_Init(int* argc, char*** argv) { return initialize(LOCKSTEP_NEXT(Init), argc, argv); }

LOCKSTEP_EXPORT int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return initialize(LOCKSTEP_NEXT(Init_thread), argc, argv, required, provided);
}

// The ring is closed first: a rank that waits here for the others has done its part.
LOCKSTEP_EXPORT int MPI_Finalize() {
  if (is_recording.exchange(false)) lockstep_probe_close();
  const auto next = LOCKSTEP_NEXT(Finalize);
  return next == nullptr ? MPI_ERR_OTHER : next();
}
