#include "pipeline/publish.h"

#include <fmt/core.h>

#include <set>

#include "core/algorithms.h"
#include "dashboards/prometheus.h"
#include "dashboards/report.h"
#include "dashboards/site.h"
#include "pipeline/shard_cache.h"
#include "stages/metrics/registry.h"
#include "storage/results_file.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using storage::OutputFolder;

std::set<std::string> digests_of(std::span<const RunResult> runs) {
  std::set<std::string> digests;
  for (const RunResult& run : runs) {
    for (const InputRow& input : run.inputs) digests.insert(input.digest);
  }
  return digests;
}

}  // namespace

void publish(const OutputFolder& folder, std::vector<RunResult> runs, const Work& work) {
  std::ranges::sort(runs, {}, &RunResult::name);
  const Results results{project(metrics::registry(), &metrics::Metric::info), std::move(runs)};
  folder.publish([&](const fs::path& directory) {
    storage::write_results(directory / OutputFolder::kResults, results);
    write_file(directory / OutputFolder::kReport, dashboards::render_report(results, work));
    write_file(directory / OutputFolder::kPrometheus, dashboards::render_prometheus(results, work));
    dashboards::write_site(directory / OutputFolder::kSite, results, work);
  });
}

void forget(const fs::path& out, std::span<const std::string> names) {
  if (!OutputFolder::is_one(out)) {
    throw Error(fmt::format("{} is not an output folder. Give the folder that was --out.", out.string()));
  }
  const OutputFolder folder(out);
  std::vector<RunResult> runs = folder.stored_results().runs;
  for (const std::string& name : names) {
    if (std::ranges::count(runs, name, &RunResult::name) == 0) {
      throw Error(fmt::format("{} has no run '{}'. Its report.json lists the names.", out.string(), name));
    }
  }
  std::set<std::string> unused = digests_of(runs);
  std::erase_if(runs, [&](const RunResult& run) { return std::ranges::count(names, run.name) > 0; });
  for (const std::string& digest : digests_of(runs)) unused.erase(digest);

  publish(folder, std::move(runs), {.finished_at = std::chrono::system_clock::now().time_since_epoch()});
  ShardCache::remove(OutputFolder::shard_directory(out), unused);
}

}  // namespace lockstep::pipeline
