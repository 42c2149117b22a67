#include "storage/results_file.h"

#include "core/formats.h"
#include "storage/columns.h"

namespace lockstep::storage {
namespace {

constexpr auto kRunSchema = [](auto& column) {
  column("name", &RunResult::name);
  column("location", &RunResult::location);
  column("status", &RunResult::status);
  column(Added("archived"), &RunResult::archived);
  column("verdict", &RunResult::verdict);
  column("verdict_reason", &RunResult::verdict_reason);
  column("ranks_read", &RunResult::ranks_read);
  column("world_size", &RunResult::world_size);
  column("device", &RunResult::device);
  column(Added("job_id"), &RunResult::job_id);
  column(Added("cause_model"), &RunResult::cause_model);
  column("captured_at", &RunResult::captured_at);
  column(Added("measured_steps"), &RunResult::measured_steps);
  column(Added("traffic_source"), &RunResult::traffic, &Traffic::source);
  column(Added("traffic_samples"), &RunResult::traffic, &Traffic::samples);
  column(Added("traffic_ranks"), &RunResult::traffic, &Traffic::ranks);
  column(Added("traffic_per_step"), &RunResult::traffic, &Traffic::per_step);
  column(Added("replay_steps"), &RunResult::replay, &ReplaySummary::steps);
  column(Added("replay_measured"), &RunResult::replay, &ReplaySummary::measured);
  column(Added("replay_replayed"), &RunResult::replay, &ReplaySummary::replayed);
  column(Added("replay_note"), &RunResult::replay, &ReplaySummary::note);
  column("steps", &RunResult::coverage, &Coverage::steps);
  column("calls", &RunResult::coverage, &Coverage::calls);
  column("matched_calls", &RunResult::coverage, &Coverage::matched_calls);
  column("point_to_point_calls", &RunResult::coverage, &Coverage::point_to_point_calls);
  column("collectives", &RunResult::coverage, &Coverage::collectives);
  column("clock_error", &RunResult::coverage, &Coverage::clock_error);
  column("exposed_wait", &RunResult::coverage, &Coverage::exposed_wait);
  column("unexplained_wait", &RunResult::coverage, &Coverage::unexplained_wait);
  column(Added("unobserved_calls"), &RunResult::coverage, &Coverage::unobserved_calls);
  column(Added("matched_point_to_point_calls"), &RunResult::coverage,
         &Coverage::matched_point_to_point_calls);
  column(Added("uneven_collectives"), &RunResult::coverage, &Coverage::uneven_collectives);
  column(Added("rank_wait"), &RunResult::coverage, &Coverage::rank_wait);
  column(Added("transfer_wait"), &RunResult::coverage, &Coverage::transfer_wait);
  column(Added("pipeline_wait"), &RunResult::coverage, &Coverage::pipeline_wait);
};

constexpr auto kMetricInfoSchema = [](auto& column) {
  column("name", &MetricInfo::name);
  column("version", &MetricInfo::version);
  column("label", &MetricInfo::label);
  column("unit", &MetricInfo::unit);
  column("better", &MetricInfo::better);
  column("category", &MetricInfo::category);
  column("description", &MetricInfo::description);
};

template <class Row>
constexpr auto kFlowSchema = [](auto& column) {
  column("dimension", &Row::dimension);
  column("source", &Row::source);
  column("target", &Row::target);
  column("modelled", &Row::modelled);
  column("bytes", &Row::bytes);
};

void for_each_traffic_table(auto table) {
  const auto list = [](auto member) { return [member](auto& run) -> auto& { return run.traffic.*member; }; };
  table(Added("traffic"), list(&Traffic::calls), [](auto& column) {
    column("dimension", &TrafficRow::dimension);
    column("group", &TrafficRow::group);
    column("op", &TrafficRow::op);
    column("least_size", &TrafficRow::least_size);
    column("group_size", &TrafficRow::group_size);
    column("transfer_alone", &TrafficRow::transfer_alone);
    column("calls", &TrafficRow::calls);
    column("bytes", &TrafficRow::bytes);
    column("bus_bytes", &TrafficRow::bus_bytes);
    column("time", &TrafficRow::time);
  });
  table(Added("rank_flows"), list(&Traffic::rank_flows), kFlowSchema<RankFlow>);
  table(Added("host_flows"), list(&Traffic::host_flows), kFlowSchema<HostFlow>);
  table(Added("dimensions"), list(&Traffic::dimensions), [](auto& column) {
    column("dimension", &DimensionRow::dimension);
    column("within_hosts", &DimensionRow::within_hosts);
    column("between_hosts", &DimensionRow::between_hosts);
    column("unplaced", &DimensionRow::unplaced);
    column("gaps", &DimensionRow::gaps);
    column("median_gap", &DimensionRow::median_gap);
    column("p99_gap", &DimensionRow::p99_gap);
    column("burstiness", &DimensionRow::burstiness);
  });
  table(Added("bursts"), list(&Traffic::bursts), [](auto& column) {
    column("dimension", &BurstRow::dimension);
    column("start", &BurstRow::start);
    column("duration", &BurstRow::duration);
    column("bytes", &BurstRow::bytes);
    column("transfer", &BurstRow::transfer);
  });
}

// Calls `table(name, list, schema)` for each list in a RunResult, which is `std::invoke(list, run)`. The
// lists of all runs share a table, with a `run` column, so that a thousand runs cost no more datasets than
// one.
void for_each_table(auto table) {
  table("metrics", &RunResult::metrics, [](auto& column) {
    column("name", &MetricValue::name);
    column("version", &MetricValue::version);
    column("unit", &MetricValue::unit);
    column("value", &MetricValue::value);
    column("ranks", &MetricValue::ranks);
    column("reason", &MetricValue::reason);
    column(Added("detail"), &MetricValue::detail);
    column(Added("source"), &MetricValue::source);
    column(Added("used_card"), &MetricValue::used_card);
  });
  table("rank_metrics", &RunResult::rank_metrics, [](auto& column) {
    column("rank", &RankMetric::rank);
    column("name", &RankMetric::name);
    column("value", &RankMetric::value);
  });
  table("findings", &RunResult::findings, [](auto& column) {
    column("kind", &Finding::kind);
    column("cause", &Finding::cause);
    column("layer", &Finding::layer);
    column("ranks", &Finding::ranks);
    column("hosts", &Finding::hosts);
    column(Added("devices"), &Finding::devices);
    column("confidence", &Finding::confidence);
    column("lost", &Finding::lost);
    column(Added("step_gain_seconds"), &Finding::step_gain);
    column("summary", &Finding::summary);
    column("next_step", &Finding::next_step);
    column("evidence", &Finding::evidence);
  });
  table(
      Added("sweep"), [](auto& run) -> auto& { return run.replay.sweep; },
      [](auto& column) {
        column("knob", &SweepRow::knob);
        column("factor", &SweepRow::factor);
        column("step", &SweepRow::step);
      });
  table("problems", &RunResult::problems, [](auto& column) {
    column("file", &Problem::file);
    column("message", &Problem::message);
  });
  table(
      "cards", [](auto& run) -> auto& { return run.card.fields; },
      [](auto& column) {
        column("key", &CardField::key);
        column("value", &CardField::value);
      });
  table("inputs", &RunResult::inputs, [](auto& column) {
    column("file", &InputRow::file);
    column("rank", &InputRow::rank);
    column("digest", &InputRow::digest);
    column("events", &InputRow::events);
    column("dropped_events", &InputRow::dropped_events);
    column(Added("part"), &InputRow::part);
    column(Added("source"), &InputRow::source);
  });
  table(Added("artifacts"), &RunResult::artifacts, [](auto& column) {
    column("kind", &Artifact::kind);
    column("file", &Artifact::file);
    column("digest", &Artifact::digest);
  });
  table("ranks", &RunResult::ranks, [](auto& column) {
    column("rank", &RankRow::rank);
    column("host", &RankRow::host);
    column(Added("device"), &RankRow::device);
    column(Added("stage"), &RankRow::stage);
    column("clock_offset", &RankRow::clock_offset);
    column("clock_drift", &RankRow::clock_drift);
    column("clock_error", &RankRow::clock_error);
    column("calls", &RankRow::calls);
    column("matched_calls", &RankRow::matched_calls);
    column("wait", &RankRow::wait);
    column("transfer", &RankRow::transfer);
    column("blame", &RankRow::blame);
    column("anomaly", &RankRow::anomaly);
  });
  table(Added("features"), &RunResult::features, [](auto& column) {
    column("rank", &RankFeatures::rank);
    for (const Feature& feature : kFeatures) column(feature.name, feature.value);
  });
  table("steps", &RunResult::steps, [](auto& column) {
    column("rank", &StepRow::rank);
    column("step", &StepRow::step, &StepId::number);
    column("repeat", &StepRow::step, &StepId::repeat);
    column("start", &StepRow::start);
    column("duration", &StepRow::duration);
    column("compute", &StepRow::compute);
    column("loading", &StepRow::loading);
    column("idle", &StepRow::idle);
    column("wait", &StepRow::wait);
    column("transfer", &StepRow::transfer);
    column("other_communication", &StepRow::other_communication);
    column(Added("copies"), &StepRow::copies);
  });
  table("groups", &RunResult::groups, [](auto& column) {
    column("group", &GroupRow::key);
    column("name", &GroupRow::group, &Group::name);
    column("description", &GroupRow::group, &Group::description);
    column("members", &GroupRow::group, &Group::members);
    column("size", &GroupRow::group, &Group::size);
    column("backend", &GroupRow::group, &Group::backend);
    column("inferred", &GroupRow::inferred);
  });
  table("collectives", &RunResult::collectives, [](auto& column) {
    column("key", &CollectiveRow::key);
    column("group", &CollectiveRow::group);
    column("step", &CollectiveRow::step, &StepId::number);
    column("repeat", &CollectiveRow::step, &StepId::repeat);
    column("op", &CollectiveRow::op);
    column("matched_by", &CollectiveRow::basis);
    column("size", &CollectiveRow::size);
    column("ranks", &CollectiveRow::ranks);
    column("last_rank", &CollectiveRow::last_rank);
    column(Added("late_end_rank"), &CollectiveRow::late_end_rank);
    column("start", &CollectiveRow::start);
    column("start_spread", &CollectiveRow::start_spread);
    column("end_spread", &CollectiveRow::end_spread);
    column("transfer", &CollectiveRow::transfer);
    column("wait", &CollectiveRow::wait);
  });
  table(Added("kernels"), &RunResult::kernels, [](auto& column) {
    column("name", &KernelRow::name);
    column("communicates", &KernelRow::communicates);
    column("launches", &KernelRow::launches);
    column("total", &KernelRow::total);
    column("measured", &KernelRow::measured);
  });
  for_each_traffic_table(table);
}

template <class List>
using RowOf = typename std::remove_cvref_t<std::invoke_result_t<List, RunResult&>>::value_type;

void write_tables(const Node& root, const Results& results) {
  root.set_attribute(".", "format", formats::kResults.version);
  write_columns(root.make_group("runs"), results.runs, kRunSchema);
  write_columns(root.make_group("metric_info"), results.metric_info, kMetricInfoSchema);

  for_each_table([&](const std::string& name, auto list, auto schema) {
    std::vector<RowOf<decltype(list)>> rows;
    std::vector<int32_t> run_of_row;
    for (size_t run = 0; run < results.runs.size(); ++run) {
      append(rows, std::invoke(list, results.runs[run]));
      run_of_row.resize(rows.size(), static_cast<int32_t>(run));
    }
    const Node table = root.make_group(name);
    write_column(table, "run", run_of_row);
    write_columns(table, rows, schema);
  });
  root.group("ranks").set_attribute("clock_drift", "unit", "s/s");
}

Results read_tables(const Node& root) {
  Results results{.metric_info = read_columns<MetricInfo>(root.group("metric_info"), kMetricInfoSchema),
                  .runs = read_columns<RunResult>(root.group("runs"), kRunSchema)};

  for_each_table([&](const auto& name, auto list, auto schema) {
    if (is_absent(root, name)) return;
    const Node table = root.group(name);
    auto rows = read_columns<RowOf<decltype(list)>>(table, schema);
    const auto run_of_row = read_column<int32_t>(table, "run");
    for (size_t row = 0; row < rows.size(); ++row) {
      if (row >= run_of_row.size() || static_cast<size_t>(run_of_row[row]) >= results.runs.size()) {
        throw StorageError(fmt::format("table '{}' refers to a run that does not exist", std::string(name)));
      }
      std::invoke(list, results.runs[run_of_row[row]]).push_back(std::move(rows[row]));
    }
  });
  return results;
}

}  // namespace

void write_results(const std::filesystem::path& path, const Results& results) {
  try {
    Hdf5File file = Hdf5File::create(path);
    write_tables(file.root(), results);
    file.close_and_sync();
  } catch (const StorageError& error) {
    throw cannot_write(path, error);
  }
}

Results read_results(const std::filesystem::path& path) {
  try {
    const Hdf5File file = Hdf5File::open(path);
    const Node root = file.root();
    formats::kResults.refuse_newer(root.integer_attribute("format"), path);
    return read_tables(root);
  } catch (const StorageError& error) {
    throw Error(
        fmt::format("cannot read {}: {}. Restore it from a copy, or process the traces into a new folder.",
                    path.string(), error.what()));
  }
}

}  // namespace lockstep::storage
