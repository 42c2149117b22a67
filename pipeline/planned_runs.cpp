#include "pipeline/planned_runs.h"

#include <fmt/format.h>

#include <numeric>

#include "core/algorithms.h"
#include "pipeline/analyse.h"
#include "pipeline/ingest.h"
#include "pipeline/refusals.h"
#include "pipeline/run_choice.h"
#include "pipeline/upkeep/stored_plan.h"
#include "storage/output_folder.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using storage::OutputFolder;

std::string name_of_run(const Manifest& manifest) { return manifest.run.name; }

// The positions among `all` of those that are `named`, or of all if none is.
std::vector<size_t> choose(const std::vector<std::string>& all, std::span<const std::string> named,
                           const fs::path& path) {
  std::vector<size_t> chosen =
      project(named, [&](const std::string& name) { return position_of_run(all, path.native(), name); });
  if (named.empty()) {
    chosen.resize(all.size());
    std::iota(chosen.begin(), chosen.end(), 0);
  }
  sort_unique(chosen);
  return chosen;
}

template <class T>
void keep_only(std::vector<T>& items, const std::vector<size_t>& positions) {
  items = project(positions, [&](size_t i) { return std::move(items[i]); });
}

RunResult analyse_one(const Assignment& assignment, const Means& means, int threads) {
  SoloExchange alone;
  return std::move(analyse_runs({alone, threads}, {&assignment, 1}, means, {}).runs.at(0).result);
}

}  // namespace

PlannedRuns::PlannedRuns(const fs::path& path, const anonymize::Policy& policy, int threads,
                         std::span<const std::string> names, const fs::path& classifier)
    : path_(path),
      threads_(threads),
      cache_(OutputFolder::is_one(path) ? OutputFolder::shard_directory(path) : scratch_.emplace().path(),
             policy, classifier) {
  if (scratch_) {
    plan_traces(policy, names);
  } else {
    plan_stored(names);
  }
}

void PlannedRuns::plan_traces(const anonymize::Policy& policy, std::span<const std::string> names) {
  SoloExchange alone;
  FileIndex none;
  const Intake intake = ingest_all({alone, threads_}, discover({&path_, 1}), cache_, none, {});
  manifests_ = plan_runs(intake.files, std::array{normal_path(path_)}, policy);
  if (manifests_.empty()) fail_for_lack_of_traces({&path_, 1});
  keep_only(manifests_, choose(project(manifests_, name_of_run), names, path_));
}

void PlannedRuns::plan_stored(std::span<const std::string> names) {
  held_ = read_holdings(path_);
  if (held_.runs.empty())
    throw Error(fmt::format("{} holds no run. Add some with `lockstep process`.", path_.string()));
  const std::vector<size_t> chosen = choose(project(held_.runs, &RunResult::name), names, path_);
  keep_only(held_.runs, chosen);
  keep_only(held_.entries, chosen);
  for (size_t i = 0; i < held_.runs.size(); ++i) {
    const storage::RunEntry& entry = held_.entries[i];
    std::optional<Manifest> manifest = decode_plan(entry.plan, held_.runs[i]);
    if (!manifest || entry.diagnosis_version == 0) {
      throw Error(fmt::format("the catalog of {} has no plan that fits run '{}'. Process its traces again.",
                              path_.string(), held_.runs[i].name));
    }
    manifest->last_seen = entry.last_seen;
    manifests_.push_back(std::move(*manifest));
  }
}

const Manifest& PlannedRuns::only_manifest() const {
  return manifests_[position_of_run(project(manifests_, name_of_run), path_.native(), "")];
}

RunResult PlannedRuns::analyse(const Manifest& manifest) const {
  return analyse_one({manifest, all_parts({})}, {cache_}, threads_);
}

RunResult PlannedRuns::analyse_as_stored(size_t position) const {
  const std::string& digest = held_.runs[position].cause_model;
  std::optional<ModelFile> model;
  if (!digest.empty()) model = ModelFile{read_model(kept_model_path(path_, digest)).trees, digest};
  return analyse_one({manifests_[position], all_parts(held_.user_metrics), digest},
                     {cache_, held_.user_metrics, model ? &*model : nullptr}, threads_);
}

}  // namespace lockstep::pipeline
