#pragma once

#include "schedulers/launch/job_folder.h"
#include "schedulers/launch/launcher.h"
#include "schedulers/launch/slurm_queue.h"

namespace lockstep::schedulers {

// Of a job that has left the queue. Slurm's word goes first where Slurm ended it, since the script cannot
// tell why it got a signal.
Ending slurm_ending(const QueuedJob& job, const JobFolder& folder);

}  // namespace lockstep::schedulers
