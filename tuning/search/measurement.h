#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "tuning/search/breakdown.h"
#include "tuning/search/objective.h"

// How a run's folder is scored by an objective.
namespace lockstep::search {

// What one step of a run does, as far as that is known.
struct StepWork {
  std::optional<double> sequences, tokens;  // by its card
  // By its traces: what all tensor shards and pipeline stages send. Within one `layout`, it grows with the
  // tokens.
  std::optional<double> activation_bytes;
  std::string layout;
};

struct Measurement {
  std::optional<double> score;
  std::string reason;  // why there is none
  std::map<std::string, double> metrics;
  std::string run;  // its name on the leaderboard
  StepWork work;
  std::optional<Breakdown> breakdown;
  std::string findings = "[]";
};

// Depends only on the files in `folder`. Traces that are unusable give a reason, not an exception.
Measurement measure(const std::filesystem::path& folder, const Objective& objective);

// The number in the folder's gpu_count.txt, which CCL-Search's scripts write.
std::optional<double> stated_device_count(const std::filesystem::path& folder);

// The run that has traces. Throws Error unless there is just one.
RunResult open_only_run(const std::filesystem::path& folder);

}  // namespace lockstep::search
