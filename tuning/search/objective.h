#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/results.h"
#include "tuning/search/records.h"

// What a search optimises.
namespace lockstep::search {

// The metrics that only an objective has.
constexpr std::string_view kTokenRate = "tokens_per_second";
constexpr std::string_view kGpuStepScore = "gpu_step_score";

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

// The built-in metrics, kTokenRate and kGpuStepScore.
std::span<const MetricInfo> objective_metrics();
// Throws Error unless it is one of those.
const MetricInfo& metric_info(std::string_view name);

}  // namespace lockstep::search
