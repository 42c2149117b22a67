#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <atomic>

// The job's MPI library, found at run time. The probe is loaded into every process of a job, most of which
// have no MPI, and some of which load it late and privately. So it refers to none of MPI's symbols.
namespace lockstep::probes::mpi {

// The definition that the job would use if the probe were not there, or null.
void* find_function(const char* name);
void* find_variable(const char* name);

// Whether the job's MPI has the handles and constants of the one whose header this was built with.
bool is_familiar();

template <size_t N>
struct SymbolName {
  constexpr SymbolName(const char (&literal)[N]) { std::copy_n(literal, N, text.begin()); }
  std::array<char, N> text{};
};

// Searches on first use only.
template <class Pointer, SymbolName name, auto find = find_function>
Pointer symbol() {
  static constinit std::atomic<void*> known;
  void* address = known.load(std::memory_order_acquire);
  if (address == nullptr) [[unlikely]] {
    address = find(name.text.data());
    known.store(address, std::memory_order_release);
  }
  return reinterpret_cast<Pointer>(address);
}

}  // namespace lockstep::probes::mpi

// For the probe's own questions, which other tools should not see: PMPI(Comm_rank)(comm, &rank).
#define PMPI(name) lockstep::probes::mpi::symbol<decltype(&PMPI_##name), "PMPI_" #name>()

// In Open MPI, handles such as MPI_COMM_WORLD are addresses of the library's variables.
#ifdef OPEN_MPI
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, variable) \
  (lockstep::probes::mpi::symbol<type, #variable, lockstep::probes::mpi::find_variable>())
#endif
