#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "pipeline/plan.h"

// A shared run states its plan, since what that was worked out from is gone: files' names, logs, processes.
// It also holds all that is kept of logs and benchmarks.
namespace lockstep::pipeline {

constexpr std::string_view kSharedPlanFile = "lockstep-plan.json";

// The `manifest` has been concealed, and its sources are the names of files beside the plan.
std::string render_shared_plan(const Manifest& manifest);

struct SharedFolders {
  std::map<std::filesystem::path, std::vector<const SourceFile*>>
      runs;                             // those with a plan among their files
  std::vector<SourceFile> other_files;  // empty if there are no `runs`
};

SharedFolders find_shared_folders(std::span<const SourceFile> files);

// Without the card, the artifacts and the status. What is missing or damaged becomes a problem of the run.
Manifest read_shared_plan(const std::filesystem::path& folder, std::span<const SourceFile* const> files);

}  // namespace lockstep::pipeline
