#pragma once

#include "pipeline/run_folders.h"

namespace lockstep::pipeline {

// Merges folders that hold the traces of different ranks of one job, such as a folder for each host.
void merge_trace_shares(RunFolders& folders);

}  // namespace lockstep::pipeline
