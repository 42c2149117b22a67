#pragma once

#include "pipeline/run_folders.h"

// The ways in which a job's dumps and logs are spread over folders.
namespace lockstep::pipeline {

// Merges folders that hold the dumps or logs of different ranks of one job, such as a folder for each host,
// or a numbered one for each rank.
void merge_record_shares(RunFolders& folders);

// Merges JOB/logs/, JOB/dumps/ and JOB/traces/ into JOB/. If that has a card, their names do not matter.
void merge_sections(RunFolders& folders);

}  // namespace lockstep::pipeline
