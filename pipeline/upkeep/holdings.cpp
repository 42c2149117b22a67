#include "pipeline/upkeep/holdings.h"

#include <fmt/core.h>

#include "pipeline/outlets/repairs.h"
#include "pipeline/shard_format.h"
#include "stages/metrics/registry.h"
#include "stages/parse/byte_source.h"
#include "storage/output_folder.h"
#include "storage/results_file.h"
#include "storage/whole_file.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using storage::OutputFolder;

UserMetric stored_metric(const fs::path& directory, const MetricInfo& info) {
  const fs::path file = directory / file_of_sql(info.name, info.version);
  UserMetric metric;
  try {
    metric = parse_metric(info.name, parse::read_text(file, FileStamp::of(file).bytes));
  } catch (const Error&) {
    metric.fault = fmt::format("{}.sql: the output folder has lost its text. Give --metrics-dir.", info.name);
  }
  metric.info = info;  // so that the stored values stand
  return metric;
}

Holdings holdings_in(const fs::path& outputs) {
  Results results = storage::read_results(outputs / OutputFolder::kResults);
  Holdings held{.runs = std::move(results.runs), .metric_info = std::move(results.metric_info)};

  const storage::Catalog catalog = storage::read_catalog(outputs / OutputFolder::kCatalog);
  for (const RunResult& run : held.runs) {
    const storage::RunEntry* entry = catalog.find(run);
    held.entries.push_back(entry != nullptr ? *entry : storage::RunEntry());
  }
  for (const MetricInfo& info : held.metric_info) {
    if (info.category == kUserCategory && !metrics::is_built_in(info.name))
      held.user_metrics.push_back(stored_metric(outputs / OutputFolder::kMetrics, info));
  }
  held.repairs = parse_stored_repairs(storage::read_file_if_any(outputs / OutputFolder::kRepairs));
  return held;
}

}  // namespace

Holdings read_holdings(const fs::path& folder) {
  refuse_newer_shards(folder);
  Holdings held;
  OutputFolder::read_current(folder, [&](const fs::path& outputs) {
    std::error_code ignored;
    if (outputs != folder || fs::exists(outputs / OutputFolder::kResults, ignored))
      held = holdings_in(outputs);
  });
  return held;
}

std::string file_of_sql(std::string_view name, int32_t version) {
  return fmt::format("{}.{}.sql", name, version);
}

std::set<std::string> digests_of(std::span<const RunResult> runs) {
  std::set<std::string> digests;
  for (const RunResult& run : runs) {
    for (const InputRow& input : run.inputs) digests.insert(input.digest);
  }
  return digests;
}

}  // namespace lockstep::pipeline
