#pragma once

#include <cstdint>

#include "probes/mpi/library.h"

namespace lockstep::probes::mpi {

constexpr int64_t kUnknownBytes = -1;

struct Payload {
  int64_t bytes;
  int32_t type;
};

// Once, after MPI_Init and before any payload_of.
void learn_basic_types();

// A derived datatype has its size, but no element type.
Payload payload_of(int64_t count, MPI_Datatype type);

}  // namespace lockstep::probes::mpi
