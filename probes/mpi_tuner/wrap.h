#pragma once

#include <dlfcn.h>

#include <string>

#include "probes/mpi/intercept.h"

// The probe's way of wrapping, in which `is_recording` says that this library tunes.
namespace lockstep::probes::mpi_tuner {

using mpi::intercept;
using mpi::symbol;
using mpi::Word;

// A search of all objects for MPI_name would find the probe's, which has just called ours.
inline void* find_next(const char* name) {
  void* next = dlsym(RTLD_NEXT, name);
  return next != nullptr ? next : mpi::find_function(('P' + std::string(name)).c_str());
}

}  // namespace lockstep::probes::mpi_tuner

#undef LOCKSTEP_NEXT
#define LOCKSTEP_NEXT(name) symbol<decltype(&PMPI_##name), "MPI_" #name, find_next>()
