#pragma once

#include <cstdlib>
#include <initializer_list>

namespace lockstep::probes {

// The value of the first of these environment variables that has one.
inline const char* first_set(std::initializer_list<const char*> variables, const char* otherwise) {
  for (const char* variable : variables) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') return value;
  }
  return otherwise;
}

// What an MPI launcher or Slurm calls this start of the job, on all ranks alike.
inline const char* launch_name() {
  return first_set({"PMIX_NAMESPACE", "PMI_KVSNAME", "PMI_JOBID", "SLURM_STEP_ID"}, "");
}

}  // namespace lockstep::probes
