#pragma once

#include "probes/mpi/intercept.h"

// Wraps the calls that make communicators. `create` gets those that block, are collectives of their first
// argument, and give the child in their last. MPI_Comm_idup does not block, and only the child's members call
// MPI_Comm_create_group.
#define LOCKSTEP_WRAP_CREATIONS(create, create_later, create_among) \
  LOCKSTEP_WRAP(Comm_dup, 2, create)                                \
  LOCKSTEP_WRAP(Comm_dup_with_info, 3, create)                      \
  LOCKSTEP_WRAP(Comm_split, 4, create)                              \
  LOCKSTEP_WRAP(Comm_split_type, 5, create)                         \
  LOCKSTEP_WRAP(Comm_create, 3, create)                             \
  LOCKSTEP_WRAP(Cart_create, 6, create)                             \
  LOCKSTEP_WRAP(Cart_sub, 3, create)                                \
  LOCKSTEP_WRAP(Graph_create, 6, create)                            \
  LOCKSTEP_WRAP(Dist_graph_create, 9, create)                       \
  LOCKSTEP_WRAP(Dist_graph_create_adjacent, 10, create)             \
  LOCKSTEP_WRAP(Intercomm_create, 6, create)                        \
  LOCKSTEP_WRAP(Intercomm_merge, 3, create)                         \
  LOCKSTEP_WRAP(Comm_idup, 3, create_later)                         \
  LOCKSTEP_WRAP(Comm_create_group, 4, create_among)
