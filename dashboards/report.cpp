#include "dashboards/report.h"

#include "core/algorithms.h"
#include "core/dates.h"
#include "core/formats.h"
#include "core/json_text.h"
#include "dashboards/json.h"

namespace lockstep::dashboards {
namespace {

constexpr size_t kKernelsListed = 10;

Json metrics_of(const RunResult& run) {
  Json metrics = Json::object();
  for (const MetricValue& metric : run.metrics) {
    Json& entry = metrics[metric.name];
    entry = {{"value", or_null(metric.value)},
             {"unit", metric.unit},
             {"version", metric.version},
             {"ranks", metric.ranks}};
    if (!metric.reason.empty()) entry[metric.value ? "note" : "reason"] = metric.reason;
    if (!metric.detail.empty()) entry["detail"] = metric.detail;
    if (metric.source.empty()) continue;
    entry["source"] = metric.source;
    entry["artifacts"] = Json::array({name_of(ArtifactKind::kTraces)});
    if (metric.used_card) entry["artifacts"].push_back(name_of(ArtifactKind::kCard));
  }
  return metrics;
}

Json entry_of(const RunResult& run) {
  Json entry{{"name", run.name}, {"status", name_of(run.status)}, {"verdict", name_of(run.verdict)}};
  if (!run.verdict_reason.empty()) entry["verdict_reason"] = run.verdict_reason;
  if (!run.job_id.empty()) entry["job_id"] = run.job_id;
  if (!run.cause_model.empty()) entry["cause_model"] = run.cause_model;
  entry.update(Json{{"archived", run.archived},
                    {"ranks_read", run.ranks_read},
                    {"world_size", run.world_size},
                    {"coverage", coverage_of(run)},
                    {"metrics", metrics_of(run)},
                    {"findings", findings_of(run)},
                    {"problems", problems_of(run)},
                    {"top_kernels", top_kernels_of(run, kKernelsListed)},
                    {"traffic", traffic_of(run)}});
  return entry;
}

}  // namespace

Json capture_time_of(const RunResult& run) {
  return is_calendar_time(run.captured_at) ? Json(format_time(run.captured_at)) : Json();
}

Json artifacts_of(const RunResult& run) {
  return project(run.artifacts, [](const Artifact& artifact) {
    return Json{{"kind", name_of(artifact.kind)},
                {"file", artifact.file.empty() ? Json() : Json(artifact.file)},
                {"digest", artifact.digest}};
  });
}

Json coverage_of(const RunResult& run) {
  const Coverage& coverage = run.coverage;
  return {{"steps", coverage.steps},
          {"collectives", coverage.collectives},
          {"calls", coverage.calls},
          {"matched_calls", coverage.matched_calls},
          {"unobserved_calls", coverage.unobserved_calls},
          {"point_to_point_calls", coverage.point_to_point_calls},
          {"matched_point_to_point_calls", coverage.matched_point_to_point_calls},
          {"uneven_collectives", coverage.uneven_collectives},
          {"clock_error_seconds", seconds(coverage.clock_error)},
          {"exposed_wait_seconds", seconds(coverage.exposed_wait)},
          {"rank_wait_seconds", seconds(coverage.rank_wait)},
          {"transfer_wait_seconds", seconds(coverage.transfer_wait)},
          {"pipeline_wait_seconds", seconds(coverage.pipeline_wait)},
          {"unexplained_wait_seconds", seconds(coverage.unexplained_wait)}};
}

Json finding_of(const RunResult& run, const Finding& finding) {
  const auto device_of = [](DeviceIndex device) { return device == kNoDevice ? Json() : Json(device.value); };
  return Json{{"kind", name_of(finding.kind)},
              {"cause", name_of(finding.cause)},
              {"layer", name_of(finding.layer)},
              {"ranks", project(finding.ranks.to_vector(), &TraceRank::value)},
              {"hosts", finding.hosts},
              {"devices", project(finding.devices, device_of)},
              {"job_id", run.job_id.empty() ? Json() : Json(run.job_id)},
              {"confidence", finding.confidence},
              {"lost_seconds", seconds(finding.lost)},
              {"step_gain_seconds", or_null(finding.step_gain)},
              {"summary", finding.summary},
              {"next_step", finding.next_step},
              {"evidence", Json::parse(finding.evidence)}};
}

Json findings_of(const RunResult& run) {
  return project(run.findings, [&](const Finding& finding) { return finding_of(run, finding); });
}

Json problems_of(const RunResult& run) {
  return project(run.problems, [](const Problem& problem) {
    return Json{{"file", problem.file}, {"message", problem.message}};
  });
}

Json regression_of(const Regression& regression) {
  return {{"run", regression.run},
          {"slowdown", regression.slowdown()},
          {"step_seconds", regression.step_seconds},
          {"usual_step_seconds", regression.usual_step_seconds},
          {"earlier_runs", regression.earlier_runs},
          {"last_good_run", regression.difference.name_a},
          {"diff", difference_of(regression.difference)}};
}

std::string render_report(const Results& results, const Work& work, std::span<const Regression> regressions) {
  // Digests follow how a file was saved, which nothing in `runs` does.
  std::map<std::string, Json> artifacts;
  for (const RunResult& run : results.runs) artifacts[run.name] = artifacts_of(run);
  const Json report{{"format", formats::kReport.version},
                    {"work", {{"files_parsed", work.files_parsed}, {"files_cached", work.files_cached}}},
                    {"runs", project(results.runs, entry_of)},
                    {"regressions", project(regressions, regression_of)},
                    {"artifacts", artifacts}};
  return json_document(report);
}

}  // namespace lockstep::dashboards
