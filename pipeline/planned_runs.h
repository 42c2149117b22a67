#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/file.h"
#include "pipeline/plan.h"
#include "pipeline/upkeep/holdings.h"

namespace lockstep::pipeline {

// The plans and shards of the runs at a path, which is either traces or an output folder. It is never written
// to: traces are parsed into a temporary cache. Everything throws Error.
class PlannedRuns {
 public:
  // Only those with one of the `names`, if there are any. The `policy` has to outlive it.
  PlannedRuns(const std::filesystem::path& path, const anonymize::Policy& policy, int threads,
              std::span<const std::string> names = {}, const std::filesystem::path& classifier = {});

  // In order of name.
  [[nodiscard]] std::span<Manifest> manifests() { return manifests_; }
  // Throws UsageError if there are several.
  [[nodiscard]] const Manifest& only_manifest() const;
  [[nodiscard]] const ShardCache& cache() const { return cache_; }
  // Of an output folder: one run and entry for each manifest. Otherwise empty.
  [[nodiscard]] const Holdings& held() const { return held_; }

  // By the rules, with the built-in metrics.
  [[nodiscard]] RunResult analyse(const Manifest& manifest) const;
  // As the folder last did it: with the stored run's cause model, and the folder's metrics.
  [[nodiscard]] RunResult analyse_as_stored(size_t position) const;

 private:
  void plan_traces(const anonymize::Policy& policy, std::span<const std::string> names);
  void plan_stored(std::span<const std::string> names);

  std::filesystem::path path_;
  int threads_;
  std::optional<TemporaryDirectory> scratch_;
  ShardCache cache_;
  Holdings held_;
  std::vector<Manifest> manifests_;
};

}  // namespace lockstep::pipeline
