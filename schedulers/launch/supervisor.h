#pragma once

#include "schedulers/launch/job_folder.h"
#include "schedulers/launch/launcher.h"

// A local job's supervisor is a process that outlives its launcher. As a subreaper it inherits the job's
// orphans, so the job's processes are exactly its descendants, whatever sessions they start. It ends them all
// when the script exits, at the time limit, or when the folder asks it to, and then writes the folder's
// `exit`.
namespace lockstep::schedulers {

// Returns once the script runs. Throws Error.
void start_supervised(const Launch& launch);

bool has_supervisor(const JobFolder& folder);

}  // namespace lockstep::schedulers
