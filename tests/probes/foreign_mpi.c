// An MPI that the probe was not built for. It has no profiling interface, and uses every bit of its handles.

#include <stdint.h>

// NOLINTBEGIN(readability-identifier-naming)
int MPI_Init(void* argc, void* argv) { return argc == argv ? 0 : 1; }

int MPI_Finalize(void) { return 7; }

int MPI_Reduce(const void* input, uint64_t* output, uint64_t count, uint64_t type, uint64_t op, uint64_t root,
               uint64_t comm) {
  (void)input;
  output[0] = count;
  output[1] = type;
  output[2] = op;
  output[3] = root;
  output[4] = comm;
  return 0;
}
// NOLINTEND(readability-identifier-naming)
