#pragma once

#include <memory>

#include "core/exchange.h"

namespace lockstep::mpi {

// This process's place in the job. Under mpirun or srun it holds MPI open. Without a launcher it never starts
// MPI, which takes a third of a second and fails in a bare environment. Use it from the main thread only.
class Session {
 public:
  // Throws Error if a launcher started several processes that MPI cannot connect.
  Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] Exchange& exchange() const { return *exchange_; }
  // This process's share of the cores that it may run on.
  [[nodiscard]] int default_threads() const;

  // Ends every process of the job. For failures that the others do not know of, and would wait for.
  [[noreturn]] static void abort(int status);

 private:
  bool uses_mpi_ = false;
  int processes_on_node_ = 1;
  std::unique_ptr<Exchange> exchange_;
};

}  // namespace lockstep::mpi
