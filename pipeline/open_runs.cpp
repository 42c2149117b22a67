#include "pipeline/open_runs.h"

#include "core/algorithms.h"
#include "pipeline/analyse.h"
#include "pipeline/planned_runs.h"
#include "storage/output_folder.h"

namespace lockstep::pipeline {

namespace fs = std::filesystem;

std::vector<RunResult> open_runs(const fs::path& path, int threads,
                                 std::span<const UserMetric> user_metrics) {
  if (is_output_folder(path)) return read_holdings(path).runs;
  const std::unique_ptr<const anonymize::Policy> policy = anonymize::make_policy("internal");
  PlannedRuns planned(path, *policy, threads);
  std::vector<Assignment> assignments;
  for (Manifest& manifest : planned.manifests())
    assignments.push_back({std::move(manifest), all_parts(user_metrics)});
  SoloExchange alone;
  return project(analyse_runs({alone, threads}, assignments, {planned.cache(), user_metrics}, {}).runs,
                 &AnalysedRun::result);
}

bool is_output_folder(const fs::path& path) { return storage::OutputFolder::is_one(path); }

}  // namespace lockstep::pipeline
