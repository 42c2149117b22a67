#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/regression.h"
#include "core/work.h"
#include "dashboards/window.h"
#include "pipeline/upkeep/holdings.h"
#include "storage/output_folder.h"

namespace lockstep::pipeline {

// The built-in metrics, and then users' by name.
std::vector<MetricInfo> describe_metrics(std::span<const UserMetric> user_metrics);

struct Edition {
  Results results;
  std::vector<storage::RunEntry> entries;  // one for each run
  std::span<const UserMetric> user_metrics;
  std::vector<Regression> regressions;
  dashboards::Repairs repairs;
  dashboards::Window window;
  bool has_changed = true;  // otherwise the results and the catalog that are there stay
  // Sees the new outputs before anyone else can, and may throw to stop them.
  std::function<void(const std::filesystem::path&)> inspect;

  [[nodiscard]] dashboards::Showing showing(Nanos now) const;
};

// Writes all outputs, and makes them appear together. Throws Error, having changed nothing.
void publish(const storage::OutputFolder& folder, const Edition& edition, const Work& work);

}  // namespace lockstep::pipeline
