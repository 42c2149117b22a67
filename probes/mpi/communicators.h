#pragma once

#include <cstdint>

#include "probes/mpi/library.h"

// Which group of the ring each communicator is.
//
// Members have to agree on a group's id, and the probe may not communicate. So the id is a hash of what they
// all know: the parent's id, the members' world ranks, and how many such communicators the parent has had.
// MPI makes them create these in the same order, even from several threads.
namespace lockstep::probes::mpi {

constexpr int32_t kUnknownGroup = -1;  // its calls are counted as dropped
constexpr int32_t kIgnoredGroup = -2;  // nobody is waited for, so nothing is recorded

struct Communicator {
  uint64_t id;
  int32_t group;
  int32_t size;
  int32_t place;
};

void join_world(int rank, int size);
// Joins the group of a communicator that descends from `parent`. `tag` is that of MPI_Comm_create_group.
Communicator join(MPI_Comm parent, MPI_Group members, int tag = -1);
// The same, with the members of `model`.
Communicator join_like(MPI_Comm parent, MPI_Comm model);

void remember(MPI_Comm handle, const Communicator& communicator);
void leave(MPI_Comm handle);

// Its group is kUnknownGroup if it is an intercommunicator, or was made where the probe does not see.
Communicator look_up(MPI_Comm handle);

}  // namespace lockstep::probes::mpi
