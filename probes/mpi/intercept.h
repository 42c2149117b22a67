#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "probes/mpi/library.h"
#include "probes/probe.h"

// A handle is a pointer in one MPI and an int in another, and the job's MPI may not be the one we know. But
// every argument of the functions we wrap travels in one machine word. So the exported functions take words,
// and give them types only while the probe records. Otherwise they pass them on untouched.
namespace lockstep::probes::mpi {

using Word = uintptr_t;

// From MPI_Init to MPI_Finalize, if there is a ring and the MPI is familiar.
inline constinit std::atomic<bool> is_recording;

template <class T>
T from_word(Word word) {
  if constexpr (std::is_pointer_v<T>) {
    return std::bit_cast<T>(word);
  } else {
    return static_cast<T>(word);
  }
}

template <class... Parameters, class... Words>
int intercept(int (*next)(Parameters...), auto wrapper, Words... words) {
  if (is_recording.load(std::memory_order_acquire) && next != nullptr)
    return wrapper(next, from_word<Parameters>(words)...);
  return next == nullptr ? MPI_ERR_OTHER : std::bit_cast<int (*)(Words...)>(next)(words...);
}

}  // namespace lockstep::probes::mpi

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LOCKSTEP_WORDS_1(T) T a
#define LOCKSTEP_WORDS_2(T) LOCKSTEP_WORDS_1(T), T b
#define LOCKSTEP_WORDS_3(T) LOCKSTEP_WORDS_2(T), T c
#define LOCKSTEP_WORDS_4(T) LOCKSTEP_WORDS_3(T), T d
#define LOCKSTEP_WORDS_5(T) LOCKSTEP_WORDS_4(T), T e
#define LOCKSTEP_WORDS_6(T) LOCKSTEP_WORDS_5(T), T f
#define LOCKSTEP_WORDS_7(T) LOCKSTEP_WORDS_6(T), T g
#define LOCKSTEP_WORDS_8(T) LOCKSTEP_WORDS_7(T), T h
#define LOCKSTEP_WORDS_9(T) LOCKSTEP_WORDS_8(T), T i
#define LOCKSTEP_WORDS_10(T) LOCKSTEP_WORDS_9(T), T j
#define LOCKSTEP_WORDS_11(T) LOCKSTEP_WORDS_10(T), T k
#define LOCKSTEP_WORDS_12(T) LOCKSTEP_WORDS_11(T), T l
// NOLINTEND(bugprone-macro-parentheses)

// The MPI_name that the probe hides: the library's, or another tool's.
#define LOCKSTEP_NEXT(name) symbol<decltype(&PMPI_##name), "MPI_" #name>()

// Exports MPI_name, which calls wrapper(next, arguments...). A wrong arity does not compile.
#define LOCKSTEP_WRAP(name, arity, wrapper)                                                   \
  extern "C" LOCKSTEP_EXPORT int wrap_##name(LOCKSTEP_WORDS_##arity(Word)) asm("MPI_" #name); \
  int wrap_##name(LOCKSTEP_WORDS_##arity(Word)) {                                             \
    return intercept(LOCKSTEP_NEXT(name), wrapper, LOCKSTEP_WORDS_##arity());                 \
  }
