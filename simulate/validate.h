#pragma once

#include "simulate/job.h"

namespace lockstep::simulate {

// Throws BadJob, with the option to change, unless the job can be simulated as it is given.
void validate(const Job& job);

}  // namespace lockstep::simulate
