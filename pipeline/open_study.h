#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/results.h"
#include "core/trace.h"
#include "whatif/study.h"

namespace lockstep::pipeline {

struct StudyRequest {
  std::filesystem::path path;  // traces or an output folder
  std::string run;             // may be empty if there is only one
  size_t most_steps = 0;       // 0 for as many as are quick to replay
  std::vector<std::filesystem::path> nccl_tests;
  int threads = 1;
};

struct OpenStudy {
  RunResult run;  // with its findings
  Workload card;
  whatif::Study study;
  std::map<whatif::NameHash, Name> names;  // of the kernels, copies and calls
};

// Every event of the steps becomes a node. Leaves nothing on disk. Throws Error.
OpenStudy open_study(const StudyRequest& request);

// Of all files at or below the `paths`. Throws Error if one of those has none.
std::vector<whatif::Observation> read_nccl_tests(std::span<const std::filesystem::path> paths);

}  // namespace lockstep::pipeline
