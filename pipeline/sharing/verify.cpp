#include "pipeline/sharing/verify.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/algorithms.h"
#include "core/text.h"
#include "dashboards/benchmark_data.h"
#include "dashboards/prometheus_check.h"
#include "dashboards/report.h"
#include "dashboards/site.h"
#include "pipeline/planned_runs.h"
#include "pipeline/sharing/claims.h"
#include "pipeline/upkeep/regressions.h"
#include "stages/parse/limits.h"
#include "storage/output_folder.h"
#include "storage/whole_file.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using Faults = std::vector<std::string>;
using storage::OutputFolder;

void add_faults(Faults& faults, std::string_view where, const Faults& more) {
  for (const std::string& fault : more) faults.push_back(fmt::format("{}: {}", where, fault));
}

// A field that is not `shown` may be newer than the folder, unless the ranking depends on it.
void compare(const Json& shown, const Json& due, const std::string& path, Faults& faults) {
  const bool is_closed = contains_any(path, {".workload", ".normal"}) || path.ends_with("metrics");
  if (shown.is_object() && due.is_object()) {
    for (const auto& [key, value] : shown.items())
      compare(value, due.value(key, Json()), fmt::format("{}.{}", path, key), faults);
    for (const auto& [key, value] : due.items()) {
      const bool is_needed =
          is_closed || is_one_of(key, {"metrics", "findings", "lockstep", "not_ranked", "workload"});
      if (is_needed && !shown.contains(key)) faults.push_back(fmt::format("{}.{} is missing", path, key));
    }
  } else if (shown.is_array() && due.is_array() && shown.size() == due.size()) {
    for (size_t i = 0; i < due.size(); ++i) compare(shown[i], due[i], fmt::format("{}[{}]", path, i), faults);
  } else if (!is_same_value(shown, due)) {
    faults.push_back(fmt::format("{} is {:.100}, not {:.100}", path, due.dump(), shown.dump()));
  }
}

Faults compare_runs(const Json& shown, const Json& due, std::span<const RunResult> runs) {
  if (shown.size() != due.size()) return {"it has other runs than results.h5"};
  Faults faults;
  for (size_t i = 0; i < due.size(); ++i) compare(shown.at(i), due[i], runs[i].name, faults);
  return faults;
}

// Adds the faults that `find_faults` finds in the JSON of one file or page.
void check_json(const fs::path& folder, const std::string& name, Faults& faults, const auto& find_faults) {
  const std::string text = storage::read_file_if_any(folder / name);
  const std::string_view json = name.ends_with(".html") ? dashboards::data_in_page(text) : text;
  try {
    parse::check_nesting(json);
    add_faults(faults, name, find_faults(Json::parse(json)));
  } catch (const Json::exception&) {
    faults.push_back(name + " is missing, damaged or has other fields than results.h5");
  }
}

// The files that people and Prometheus read have to say what results.h5 says.
Faults compare_outputs(const fs::path& folder, const Holdings& held) {
  const Results results{held.metric_info, held.runs};
  const std::vector<Regression> regressions = find_regressions(held.runs);
  const dashboards::Showing showing{results, regressions, held.repairs,
                                    project(held.entries, &storage::RunEntry::last_seen)};
  Faults faults;
  const Json report = Json::parse(dashboards::render_report(results, {}, regressions));
  check_json(folder, std::string(OutputFolder::kReport), faults,
             [&](const Json& shown) { return compare_runs(shown.at("runs"), report.at("runs"), held.runs); });

  const Json rows = dashboards::benchmark_data(showing).at("rows");
  for (const char* name : {"site/benchmark_data.json", "site/index.html"})
    check_json(folder, name, faults,
               [&](const Json& shown) { return compare_runs(shown.at("rows"), rows, held.runs); });
  for (size_t i = 0; i < held.runs.size(); ++i) {
    const std::string& run = held.runs[i].name;
    check_json(folder, "site/" + dashboards::page_of_run(run), faults, [&](const Json& shown) {
      Faults of_page;
      compare(shown.at("row"), rows[i], run, of_page);
      return of_page;
    });
  }

  const std::string series = storage::read_file_if_any(folder / OutputFolder::kPrometheus);
  add_faults(faults, OutputFolder::kPrometheus, dashboards::check_prometheus(series, showing));
  return faults;
}

Audit audit_results(const fs::path& folder, int threads) {
  const std::unique_ptr<const anonymize::Policy> policy = anonymize::make_policy("internal");
  const PlannedRuns planned(folder, *policy, threads);
  const std::vector<RunResult>& runs = planned.held().runs;
  Audit audit{compare_outputs(folder, planned.held())};
  audit.remedy += " If it is your own, `lockstep reprocess` writes it anew, as is due after an upgrade.";
  for (size_t i = 0; i < runs.size(); ++i) {
    try {
      add_faults(audit.faults, runs[i].name,
                 broken_claims(claims_of(runs[i]), claims_of(planned.analyse_as_stored(i))));
    } catch (const Error& error) {
      add_faults(audit.faults, runs[i].name, {error.what()});
    }
  }
  audit.checked = fmt::format(
      "the metrics and findings of {} recomputed from the shards, as the report, the site and "
      "metrics.prom show them.",
      counted(std::ssize(runs), "run"));
  return audit;
}

}  // namespace

Audit verify(const fs::path& folder, int threads) {
  std::error_code ignored;
  if (fs::exists(folder / kAuditManifestFile, ignored)) return audit_shared_runs(folder, threads);
  if (OutputFolder::is_one(folder)) return audit_results(folder, threads);
  throw Error(fmt::format(
      "{} has no {}, and is no output folder. Give a folder that `lockstep anonymize`, `process` or "
      "`publish` wrote, with all of its files.",
      folder.string(), kAuditManifestFile));
}

}  // namespace lockstep::pipeline
