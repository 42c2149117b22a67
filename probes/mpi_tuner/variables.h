#pragma once

#include <string>
#include <vector>

#include "probes/mpi_tuner/algorithms.h"

// Open MPI's control variables, through MPI_T. They belong to the whole process, and a communicator keeps the
// values that they had when it was made.
namespace lockstep::probes::mpi_tuner {

// After MPI_Init. Returns why the collectives cannot be tuned, or nothing.
std::string open_variables();
void close_variables();

// Until the end of the scope, new communicators run the collective by this method.
class Forcing {
 public:
  Forcing(const Collective& collective, const Method& method);
  Forcing(const Forcing&) = delete;
  Forcing& operator=(const Forcing&) = delete;
  ~Forcing();

  [[nodiscard]] bool has_worked() const { return has_worked_; }

 private:
  void force(const std::string& variable, int value);

  std::vector<std::pair<std::string, int>> before_;
  bool has_worked_ = true;
};

}  // namespace lockstep::probes::mpi_tuner
