#include "pipeline/sharing/verify.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/algorithms.h"
#include "core/text.h"
#include "dashboards/benchmark_data.h"
#include "dashboards/site.h"
#include "pipeline/planned_runs.h"
#include "pipeline/sharing/claims.h"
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

Faults compare_report(const Json& report, std::span<const RunResult> runs) {
  const Json& entries = report.at("runs");
  if (entries.size() != runs.size()) return {"it has other runs than results.h5"};
  Faults faults;
  for (size_t i = 0; i < runs.size(); ++i) {
    const Json& entry = entries.at(i);
    if (entry.at("name") != runs[i].name || entry.at("metrics").size() != runs[i].metrics.size())
      return {"it has other runs or metrics than results.h5"};
    add_faults(faults, runs[i].name, broken_claims(entry, claims_of(runs[i])));
  }
  return faults;
}

Faults compare_rows(const Json& shown, const Json& due) {
  if (shown.size() != due.size()) return {"it has other rows than results.h5"};
  Faults faults;
  for (size_t i = 0; i < due.size(); ++i) {
    const auto hold = [&](const Json::json_pointer& place) {
      if (is_same_value(shown.at(i).at(place), due[i].at(place))) return;
      faults.push_back(fmt::format("{}: {} is {}, not {}", due[i].at("trace").get<std::string>(),
                                   place.back(), due[i].at(place).dump(), shown.at(i).at(place).dump()));
    };
    for (const char* place : {"/trace", "/metadata/normal", "/lockstep/status", "/lockstep/verdict"})
      hold(Json::json_pointer(place));
    for (const auto& metric : shown.at(i).at("metrics").items())
      hold(Json::json_pointer("/metrics") / metric.key());
  }
  return faults;
}

// The files that people read have to say what results.h5 says.
Faults compare_outputs(const fs::path& folder, const Holdings& held) {
  const Results results{held.metric_info, held.runs};
  const Json rows = dashboards::benchmark_data(
      {results, {}, held.repairs, project(held.entries, &storage::RunEntry::last_seen)})["rows"];
  Faults faults;
  const auto check = [&](const std::string& name, auto compare) {
    const std::string text = storage::read_file_if_any(folder / name);
    const std::string_view json = name.ends_with(".html") ? dashboards::data_in_page(text) : text;
    try {
      parse::check_nesting(json);
      add_faults(faults, name, compare(Json::parse(json)));
    } catch (const Json::exception&) {
      faults.push_back(name + " is missing, damaged or has other fields than results.h5");
    }
  };
  check(std::string(OutputFolder::kReport),
        [&](const Json& report) { return compare_report(report, held.runs); });
  for (const char* name : {"site/benchmark_data.json", "site/index.html"})
    check(name, [&](const Json& data) { return compare_rows(data.at("rows"), rows); });
  return faults;
}

Audit audit_results(const fs::path& folder, int threads) {
  const std::unique_ptr<const anonymize::Policy> policy = anonymize::make_policy("internal");
  const PlannedRuns planned(folder, *policy, threads);
  const std::vector<RunResult>& runs = planned.held().runs;
  Audit audit{compare_outputs(folder, planned.held())};
  for (size_t i = 0; i < runs.size(); ++i) {
    try {
      add_faults(audit.faults, runs[i].name,
                 broken_claims(claims_of(runs[i]), claims_of(planned.analyse_as_stored(i))));
    } catch (const Error& error) {
      add_faults(audit.faults, runs[i].name, {error.what()});
    }
  }
  audit.checked = fmt::format(
      "the metrics and findings of {} recomputed from the shards, as the report and the "
      "leaderboard show them.",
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
