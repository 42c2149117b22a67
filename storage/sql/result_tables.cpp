#include "storage/sql/result_tables.h"

#include <fmt/format.h>

#include "core/algorithms.h"

namespace lockstep::storage::sql {
namespace {

using Runs = std::span<const RunResult>;

// `rows_of` is a list in a RunResult, or a function that gives one.
template <class Row>
Table table_of(std::string_view name, Runs runs, auto rows_of, ColumnsOf<Row>& columns) {
  const auto part_of = [&](const RunResult& run) {
    const std::span<const Row> rows = std::invoke(rows_of, run);
    return Part{.run = run.name, .load = [rows] { return Rows::borrow(rows); }};
  };
  return {.name = name, .columns = columns.take(), .parts = project(runs, part_of)};
}

template <class Row>
auto in_traffic(std::vector<Row> Traffic::* list) {
  return [list](const RunResult& run) -> const std::vector<Row>& { return run.traffic.*list; };
}

std::optional<std::string> joined(const auto& items) {
  return items.empty() ? std::nullopt : std::optional(fmt::to_string(fmt::join(items, ",")));
}

Table runs_table(Runs runs) {
  ColumnsOf<RunResult> column;
  column("name", &RunResult::name);
  column("status", &RunResult::status);
  column("verdict", &RunResult::verdict);
  column("verdict_reason", &RunResult::verdict_reason);
  column("ranks_read", &RunResult::ranks_read);
  column("world_size", [](const RunResult& run) { return unless_zero(run.world_size); });
  column("device", &RunResult::device);
  column("job_id", &RunResult::job_id);
  column("captured_at_ns", [](const RunResult& run) { return unless_zero(run.captured_at.count()); });
  column("calls", &RunResult::coverage, &Coverage::calls);
  column("matched_calls", &RunResult::coverage, &Coverage::matched_calls);
  column("clock_error_ns", &RunResult::coverage, &Coverage::clock_error);
  column("exposed_wait_ns", &RunResult::coverage, &Coverage::exposed_wait);
  column("measured_steps", [](const RunResult& run) { return unless_zero(run.measured_steps); });
  column("traffic_source", &RunResult::traffic, &Traffic::source);
  column("traffic_samples", [](const RunResult& run) { return unless_zero(run.traffic.samples); });
  column("traffic_ranks", [](const RunResult& run) { return unless_zero(run.traffic.ranks); });
  column("traffic_per_step", &RunResult::traffic, &Traffic::per_step);
  return table_of("runs", runs, [](const RunResult& run) { return std::span(&run, 1); }, column);
}

Table metrics_table(Runs runs) {
  ColumnsOf<MetricValue> column;
  column("name", &MetricValue::name);
  column("value", &MetricValue::value);
  column("unit", &MetricValue::unit);
  column("ranks", &MetricValue::ranks);
  column("reason", &MetricValue::reason);
  column("detail", &MetricValue::detail);
  column("source", &MetricValue::source);
  column("used_card", &MetricValue::used_card);
  column("version", &MetricValue::version);
  return table_of("metrics", runs, &RunResult::metrics, column);
}

Table rank_metrics_table(Runs runs) {
  ColumnsOf<RankMetric> column;
  column("rank", &RankMetric::rank);
  column("name", &RankMetric::name);
  column("value", &RankMetric::value);
  return table_of("rank_metrics", runs, &RunResult::rank_metrics, column);
}

Table findings_table(Runs runs) {
  ColumnsOf<Finding> column;
  column("kind", &Finding::kind);
  column("cause", &Finding::cause);
  column("layer", &Finding::layer);
  column("ranks", &Finding::ranks);
  column("hosts", [](const Finding& finding) { return joined(finding.hosts); });
  column("confidence", &Finding::confidence);
  column("lost_seconds", [](const Finding& finding) { return seconds(finding.lost); });
  column("step_gain_seconds", &Finding::step_gain);
  column("summary", &Finding::summary);
  column("next_step", &Finding::next_step);
  column("evidence", &Finding::evidence);
  return table_of("findings", runs, &RunResult::findings, column);
}

Table ranks_table(Runs runs) {
  ColumnsOf<RankRow> column;
  column("rank", &RankRow::rank);
  column("host", &RankRow::host);
  column("device", &RankRow::device);
  column("stage", [](const RankRow& rank) { return unless_negative(rank.stage); });
  column("clock_offset_ns", &RankRow::clock_offset);
  column("clock_drift", &RankRow::clock_drift);
  column("clock_error_ns", &RankRow::clock_error);
  column("calls", &RankRow::calls);
  column("matched_calls", &RankRow::matched_calls);
  column("wait_ns", &RankRow::wait);
  column("transfer_ns", &RankRow::transfer);
  column("blame_ns", &RankRow::blame);
  column("anomaly", &RankRow::anomaly);
  return table_of("ranks", runs, &RunResult::ranks, column);
}

Table features_table(Runs runs) {
  ColumnsOf<RankFeatures> column;
  column("rank", &RankFeatures::rank);
  for (const Feature& feature : kFeatures) column(feature.name, feature.value);
  return table_of("features", runs, &RunResult::features, column);
}

Table groups_table(Runs runs) {
  ColumnsOf<GroupRow> column;
  column("group_key", &GroupRow::key);
  column("name", &GroupRow::group, &Group::name);
  column("description", &GroupRow::group, &Group::description);
  column("members", &GroupRow::group, &Group::members);
  column("size", [](const GroupRow& row) { return unless_zero(row.group.size); });
  column("backend", &GroupRow::group, &Group::backend);
  column("inferred", &GroupRow::inferred);
  return table_of("groups", runs, &RunResult::groups, column);
}

Table kernels_table(Runs runs) {
  ColumnsOf<KernelRow> column;
  column("name", &KernelRow::name);
  column("communicates", &KernelRow::communicates);
  column("launches", &KernelRow::launches);
  column("total_ns", &KernelRow::total);
  column("measured_ns", &KernelRow::measured);
  return table_of("kernels", runs, &RunResult::kernels, column);
}

Table traffic_table(Runs runs) {
  ColumnsOf<TrafficRow> column;
  column("dimension", &TrafficRow::dimension);
  column("group_key", &TrafficRow::group);
  column("group_size", [](const TrafficRow& row) { return unless_zero(row.group_size); });
  column("op", &TrafficRow::op);
  column("least_bytes", &TrafficRow::least_size);
  column("calls", &TrafficRow::calls);
  column("bytes",
         [](const TrafficRow& row) { return row.least_size == kUnknownSize ? kUnknownSize : row.bytes; });
  column("bus_bytes", [](const TrafficRow& row) { return row.time == 0ns ? kUnknownSize : row.bus_bytes; });
  column("time_ns", [](const TrafficRow& row) { return unless_zero(row.time.count()); });
  column("transfer_alone", &TrafficRow::transfer_alone);
  return table_of("traffic", runs, in_traffic(&Traffic::calls), column);
}

template <class Row>
Table flows_table(std::string_view name, Runs runs, std::vector<Row> Traffic::* flows) {
  ColumnsOf<Row> column;
  column("dimension", &Row::dimension);
  column("source", &Row::source);
  column("target", &Row::target);
  column("modelled", &Row::modelled);
  column("bytes", &Row::bytes);
  return table_of(name, runs, in_traffic(flows), column);
}

Table dimensions_table(Runs runs) {
  const auto if_any_gap = [](Nanos DimensionRow::* gap) {
    return [gap](const DimensionRow& row) { return row.gaps > 0 ? shown(row.*gap) : std::nullopt; };
  };
  ColumnsOf<DimensionRow> column;
  column("dimension", &DimensionRow::dimension);
  column("within_hosts_bytes", &DimensionRow::within_hosts);
  column("between_hosts_bytes", &DimensionRow::between_hosts);
  column("unplaced_bytes", &DimensionRow::unplaced);
  column("gaps", &DimensionRow::gaps);
  column("median_gap_ns", if_any_gap(&DimensionRow::median_gap));
  column("p99_gap_ns", if_any_gap(&DimensionRow::p99_gap));
  column("burstiness", &DimensionRow::burstiness);
  return table_of("dimensions", runs, in_traffic(&Traffic::dimensions), column);
}

Table cards_table(Runs runs) {
  ColumnsOf<CardField> column;
  column("key", &CardField::key);
  column("value", &CardField::value);
  return table_of("cards", runs, [](const RunResult& run) { return std::span(run.card.fields); }, column);
}

Table problems_table(Runs runs) {
  ColumnsOf<Problem> column;
  column("file", &Problem::file);
  column("message", &Problem::message);
  return table_of("problems", runs, &RunResult::problems, column);
}

Table inputs_table(Runs runs) {
  ColumnsOf<InputRow> column;
  column("file", &InputRow::file);
  column("part", &InputRow::part);
  column("rank", &InputRow::rank);
  column("source", &InputRow::source);
  column("digest", &InputRow::digest);
  column("events", &InputRow::events);
  column("dropped_events", &InputRow::dropped_events);
  return table_of("inputs", runs, &RunResult::inputs, column);
}

Table artifacts_table(Runs runs) {
  ColumnsOf<Artifact> column;
  column("kind", &Artifact::kind);
  column("file", &Artifact::file);
  column("digest", &Artifact::digest);
  return table_of("artifacts", runs, &RunResult::artifacts, column);
}

}  // namespace

std::vector<Table> result_tables(Runs runs) {
  return {runs_table(runs),
          metrics_table(runs),
          rank_metrics_table(runs),
          findings_table(runs),
          ranks_table(runs),
          features_table(runs),
          groups_table(runs),
          kernels_table(runs),
          traffic_table(runs),
          flows_table("rank_flows", runs, &Traffic::rank_flows),
          flows_table("host_flows", runs, &Traffic::host_flows),
          dimensions_table(runs),
          cards_table(runs),
          problems_table(runs),
          inputs_table(runs),
          artifacts_table(runs)};
}

}  // namespace lockstep::storage::sql
