#pragma once

#include "schedulers/launch/job_folder.h"
#include "schedulers/launch/launcher.h"

namespace lockstep::schedulers {

// Tells from the exit, and from all of both logs, how a job ended. Memory does not grow with the logs.
Ending post_mortem(const Exit& exit, const JobFolder& folder);

Ending lost(std::string reason);

}  // namespace lockstep::schedulers
