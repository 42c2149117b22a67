#pragma once

#include "probes/mpi_tuner/tuned_class.h"

// The classes of each of the program's communicators. They hang on it as an attribute that is never copied,
// and so end with it.
namespace lockstep::probes::mpi_tuner {

void start_classes();
void finish_classes();

// Counts a call, and is collective. Null on all members while the call's class is left alone.
TunedClass* class_of(MPI_Comm comm, const Collective& collective, int64_t bytes);

}  // namespace lockstep::probes::mpi_tuner
