#include "dashboards/benchmark_data.h"

#include <fmt/core.h>

#include "core/algorithms.h"
#include "core/dates.h"
#include "dashboards/card_metadata.h"
#include "dashboards/site.h"
#include "dashboards/standing.h"

namespace lockstep::dashboards {
namespace {

Json row_of(const RunResult& run, std::span<const MetricInfo> infos, const Regression* regression) {
  Json values = Json::object();
  Json reasons = Json::object();
  Json details = Json::object();
  Json sources = Json::object();
  Json uses_card = Json::array();
  for (const MetricValue& metric : run.metrics) {
    // Values of different versions cannot be ranked against each other.
    const auto info = std::ranges::find(infos, metric.name, &MetricInfo::name);
    if (info != infos.end() && info->version != metric.version) {
      values[metric.name] = Json();
      reasons[metric.name] = fmt::format("the run has only version {} of this metric, and the others have {}",
                                         metric.version, info->version);
      continue;
    }
    values[metric.name] = or_null(metric.value);
    if (!metric.reason.empty()) reasons[metric.name] = metric.reason;
    if (!metric.detail.empty()) details[metric.name] = metric.detail;
    if (!metric.source.empty()) sources[metric.name] = metric.source;
    if (metric.used_card) uses_card.push_back(metric.name);
  }
  return {{"trace", run.name},
          {"metadata", metadata_of(run)},
          {"metrics", values},
          {"lockstep",
           {{"status", name_of(run.status)},
            {"verdict", name_of(run.verdict)},
            {"verdict_reason", run.verdict_reason},
            {"page", page_of_run(run.name)},
            {"captured_at", capture_time_of(run)},
            {"workload", workload_of(run)},
            {"not_ranked", reasons_not_to_rank(run)},
            {"archived", run.archived},
            {"regression", regression == nullptr ? Json() : regression_of(*regression)},
            {"ranks_read", run.ranks_read},
            {"world_size", run.world_size},
            {"device", run.device},
            {"reasons", reasons},
            {"details", details},
            {"sources", sources},
            {"uses_card", uses_card},
            {"artifacts", artifacts_of(run)},
            {"card", project(run.card.fields,
                             [](const CardField& field) { return Json::array({field.key, field.value}); })},
            {"findings", findings_of(run)},
            {"problems", problems_of(run)}}}};
}

Json category(std::string_view id, std::string_view label, std::string_view description) {
  return {{"id", id}, {"label", label}, {"description", description}};
}

}  // namespace

Json benchmark_data(const Showing& showing) {
  const Results& results = showing.results;
  Json info = Json::object();
  for (const MetricInfo& metric : results.metric_info) {
    info[metric.name] = {{"label", metric.label},
                         {"description", metric.description},
                         {"unit", metric.unit},
                         {"category", metric.category},
                         {"higher_is_better", metric.better == Better::kHigher},
                         {"trace_types", Json::array({"json", "json_tpu", "nsys"})},
                         {"version", metric.version}};
  }
  std::vector<std::string> names = project(results.metric_info, &MetricInfo::name);
  std::ranges::sort(names);

  return {
      {"generated_at", format_time(showing.now)},
      {"all_metrics", names},
      {"metric_categories",
       {category("model_execution", "Execution",
                 "How long the job's steps take, and how much they get done."),
        category("gpu_efficiency", "Kernels", "How well kernels fill the device, and where their time goes."),
        category("memory", "Copies", "How fast copies are, and how much they hold up."),
        category("communication", "Communication",
                 "The time that collectives take, and how much of it is hidden."),
        category("breakdown", "Breakdown", "The parts of a step's wall time."),
        category("user", "Users' metrics", "Those that are defined in SQL.")}},
      {"metric_info", info},
      {"rows", project(results.runs, [&](const RunResult& run) {
         return row_of(run, results.metric_info, find_regression(showing.regressions, run.name));
       })}};
}

}  // namespace lockstep::dashboards
