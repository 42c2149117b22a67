#pragma once

#include <vector>

#include "probes/mpi_tuner/algorithms.h"
#include "probes/tuner/space.h"

namespace lockstep::probes::mpi_tuner {

// The methods worth trying for one class of calls. They are few, because MPI jobs make few calls.
class Menu {
 public:
  Menu(const Collective& collective, int size_class, int ranks);

  [[nodiscard]] tuner::Space space() const;
  [[nodiscard]] Method method_of(const tuner::Setting& setting) const;

 private:
  std::vector<Algorithm> algorithms_;
  std::vector<int> segments_;  // rising, and then 0
  std::vector<int> fan_outs_;
};

}  // namespace lockstep::probes::mpi_tuner
