#pragma once

#include <filesystem>
#include <map>

#include "tuning/search/policy.h"
#include "tuning/search/records.h"

// What a search optimises, and how a run's folder is scored by it.
namespace lockstep::search {

// gpu_step_score = weight * devices / G + (1 - weight) * step_seconds / T. The defaults are CCL-Search's.
struct Baseline {
  double weight = 0.5;
  double devices = 16;
  double step_seconds = 0.44;
};

struct Term {
  std::string metric;
  double weight = 1;
};

// The score is the sum of weight * metric.
struct Objective {
  Better better = Better::kLower;
  std::vector<Term> terms;
  Baseline baseline;
  int64_t min_ranks = 0;  // that have to be traced; 0 for all of them, or rank 0 alone

  // "minimize 0.7 * avg_step_time + 0.3 * communication_fraction"
  [[nodiscard]] std::string in_words() const;
  // Empty if the score has none.
  [[nodiscard]] std::string unit() const;
  // What is allowed, but probably not meant.
  [[nodiscard]] std::vector<std::string> doubts() const;
};

Json json_of(const Objective& objective);
Objective objective_from(const Json& json);

// The built-in metrics, tokens_per_second and gpu_step_score.
std::span<const MetricInfo> objective_metrics();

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
