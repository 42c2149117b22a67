#include <fmt/chrono.h>

#include <array>

#include "core/algorithms.h"
#include "core/text.h"
#include "dashboards/json.h"

namespace lockstep::dashboards {
namespace {

// The rows' metadata, and where a card has it.
constexpr std::array<std::pair<std::string_view, std::string_view>, 34> kCardScalars{{
    {"description", "description"},
    {"hf_url", "hf_url"},
    {"trace_url", "trace_url"},
    {"model_family", "workload.model.model_family"},
    {"phase", "workload.model.phase"},
    {"precision", "workload.model.precision"},
    {"moe", "workload.model.moe"},
    {"granularity", "workload.model.granularity"},
    {"epochs", "workload.model.epochs"},
    {"iteration", "workload.model.iteration"},
    {"batch_size", "workload.data.batch_size"},
    {"seq_len", "workload.data.seq_len"},
    {"input_len", "workload.data.input_len"},
    {"output_len", "workload.data.output_len"},
    {"dataset", "workload.data.dataset"},
    {"hardware_type", "workload.hardware.xpu_spec.type"},
    {"hardware_model", "workload.hardware.xpu_spec.model"},
    {"total_count", "workload.hardware.xpu_spec.total_count"},
    {"count_per_node", "workload.hardware.xpu_spec.count_per_node"},
    {"network_topology", "workload.hardware.network_topo.topology"},
    {"bandwidth_scaleout", "workload.hardware.network_topo.bandwidth_gbps[0]"},
    {"bandwidth_scaleup", "workload.hardware.network_topo.bandwidth_gbps[1]"},
    {"driver_version", "workload.hardware.driver_version"},
    {"framework", "Model-executor.framework.name"},
    {"compiler", "Model-executor.framework.compiler_tool_selection"},
    {"tp", "Model-executor.model_plan_parallelization.tp"},
    {"pp", "Model-executor.model_plan_parallelization.pp"},
    {"pp_mb", "Model-executor.model_plan_parallelization.pp_mb"},
    {"dp_replicate", "Model-executor.model_plan_parallelization.dp_replicate"},
    {"dp_shard", "Model-executor.model_plan_parallelization.dp_shard"},
    {"ep", "Model-executor.model_plan_parallelization.ep"},
    {"cp", "Model-executor.model_plan_parallelization.cp"},
    {"comm_library", "Model-executor.communication_library.name"},
    {"comm_library_ver", "Model-executor.communication_library.version"},
}};

Json typed(const std::string& scalar) {
  if (const auto number = parse_integer(scalar)) return *number;
  if (const std::string word = lowercase(scalar); word == "true" || word == "false") return word == "true";
  return scalar;
}

Json metadata_of(const RunResult& run) {
  const Card& card = run.card;
  Json metadata{{"workload_name", run.name}};
  for (const auto& [name, key] : kCardScalars) metadata[name] = typed(card.text(key).value_or(""));

  Json& environment = metadata["comm_env"] = Json::object();
  for (const CardField& setting : card.below("Model-executor.communication_library.env"))
    environment[setting.key] = setting.value;
  metadata["protocol_selection"] =
      project(card.below("Model-executor.protocol_selection"), &CardField::value);
  metadata["trace_types"] = project(card.below("metric_source.traces"), &CardField::value);
  metadata["metric_traces"] = project(card.below("metric_source.metrics_specific_trace"), &CardField::value);
  return metadata;
}

Json row_of(const RunResult& run) {
  Json values = Json::object();
  Json reasons = Json::object();
  for (const MetricValue& metric : run.metrics) {
    values[metric.name] = metric.value ? Json(*metric.value) : Json();
    if (!metric.reason.empty()) reasons[metric.name] = metric.reason;
  }
  return {{"trace", run.name},
          {"metadata", metadata_of(run)},
          {"metrics", values},
          {"lockstep",
           {{"status", name_of(run.status)},
            {"verdict", name_of(run.verdict)},
            {"verdict_reason", run.verdict_reason},
            {"ranks_read", run.ranks_read},
            {"world_size", run.world_size},
            {"device", run.device},
            {"reasons", reasons},
            {"findings", findings_of(run)},
            {"problems", problems_of(run)}}}};
}

Json category(std::string_view id, std::string_view label, std::string_view description) {
  return {{"id", id}, {"label", label}, {"description", description}};
}

}  // namespace

Json benchmark_data(const Results& results, const Work& work) {
  Json info = Json::object();
  for (const MetricInfo& metric : results.metric_info) {
    info[metric.name] = {{"label", metric.label},
                         {"description", metric.description},
                         {"unit", metric.unit},
                         {"category", metric.category},
                         {"higher_is_better", metric.better == Better::kHigher},
                         {"trace_types", Json::array({"json"})},
                         {"version", metric.version}};
  }
  std::vector<std::string> names = project(results.metric_info, &MetricInfo::name);
  std::ranges::sort(names);

  const std::time_t now = std::chrono::duration_cast<std::chrono::seconds>(work.finished_at).count();
  return {{"generated_at", fmt::format("{:%FT%TZ}", fmt::gmtime(now))},
          {"all_metrics", names},
          {"metric_categories",
           {category("model_execution", "Execution", "How long the job's steps take."),
            category("communication", "Communication",
                     "The time that collectives take, and how much of it is hidden.")}},
          {"metric_info", info},
          {"rows", project(results.runs, row_of)}};
}

}  // namespace lockstep::dashboards
