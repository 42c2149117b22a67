// The report's view of a run's kernels and traffic: means for a rank and a step, in lists of bounded length.
// results.h5 has the sums in full.
#include <algorithm>
#include <map>

#include "core/algorithms.h"
#include "dashboards/json.h"

namespace lockstep::dashboards {
namespace {

constexpr size_t kRowsListed = 128;

double mean(int64_t sum, int64_t samples) {
  return static_cast<double>(sum) / static_cast<double>(std::max<int64_t>(1, samples));
}

Json size_of(ByteCount size) { return size == kUnknownSize ? Json() : Json(size.value); }

// The heaviest, in the order that they had.
template <class Row>
std::vector<Row> heaviest(std::vector<Row> rows, ByteCount Row::* weight) {
  if (rows.size() <= kRowsListed) return rows;
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return rows[i].*weight; });
  order.resize(kRowsListed);
  std::ranges::sort(order);
  return project(order, [&](size_t i) { return rows[i]; });
}

// The measured calls of one dimension, summed by `key`, with the fields that `describe` gives for it.
Json calls_by(const Traffic& traffic, Dimension dimension, auto key, auto describe) {
  struct Sum {
    int64_t calls = 0;
    int64_t unsized = 0;
    double bytes = 0;
  };
  std::map<std::decay_t<std::invoke_result_t<decltype(key), TrafficRow>>, Sum> sums;
  for (const TrafficRow& row : traffic.calls) {
    if (row.dimension != dimension || row.calls == 0) continue;
    Sum& sum = sums[std::invoke(key, row)];
    sum.calls += row.calls;
    sum.unsized += row.least_size == kUnknownSize ? row.calls : 0;
    sum.bytes += static_cast<double>(row.bytes.value);
  }
  return project(sums, [&](const auto& entry) {
    const auto& [value, sum] = entry;
    Json json = describe(value);
    json.update(
        Json{{"calls", mean(sum.calls, traffic.samples)},
             {"calls_without_size", mean(sum.unsized, traffic.samples)},
             {"bytes",
              sum.unsized == sum.calls ? Json() : Json(sum.bytes / static_cast<double>(traffic.samples))}});
    return json;
  });
}

Json dimension_of(const DimensionRow& row, const Traffic& traffic) {
  const bool has_sizes = std::ranges::any_of(traffic.calls, [&](const TrafficRow& calls) {
    return calls.dimension == row.dimension && calls.least_size != kUnknownSize;
  });
  const auto sent = [&](ByteCount bytes) {
    return has_sizes ? Json(mean(bytes.value, traffic.samples)) : Json();
  };
  const auto gap = [&](Nanos time) { return row.gaps > 0 ? Json(seconds(time)) : Json(); };
  return {{"dimension", name_of(row.dimension)},
          {"operations", calls_by(traffic, row.dimension, &TrafficRow::op,
                                  [](Op op) { return Json{{"op", name_of(op)}}; })},
          {"size_histogram", calls_by(traffic, row.dimension, &TrafficRow::least_size,
                                      [](ByteCount size) { return Json{{"least_bytes", size_of(size)}}; })},
          {"within_node_bytes", sent(row.within_hosts)},
          {"between_nodes_bytes", sent(row.between_hosts)},
          {"unplaced_bytes", sent(row.unplaced)},
          {"median_gap_seconds", gap(row.median_gap)},
          {"p99_gap_seconds", gap(row.p99_gap)},
          {"burstiness", or_null(row.burstiness)}};
}

Json endpoint(TraceRank rank) { return rank == kNoRank ? Json() : Json(rank.value); }
Json endpoint(const std::string& host) { return host.empty() ? Json() : Json(host); }

template <class Endpoint>
Json matrix_of(const std::vector<Flow<Endpoint>>& flows, double steps) {
  return project(heaviest(flows, &Flow<Endpoint>::bytes), [steps](const Flow<Endpoint>& flow) {
    return Json{{"dimension", name_of(flow.dimension)},
                {"source", endpoint(flow.source)},
                {"target", endpoint(flow.target)},
                {"bytes", static_cast<double>(flow.bytes.value) / steps},
                {"basis", flow.modelled ? "modelled" : "measured"}};
  });
}

Json bandwidths_of(const RunResult& run) {
  std::vector<TrafficRow> rows = run.traffic.calls;
  std::erase_if(rows, [](const TrafficRow& row) { return row.time == 0ns; });
  return project(heaviest(std::move(rows), &TrafficRow::bus_bytes), [&](const TrafficRow& row) {
    const auto group = std::ranges::find(run.groups, row.group, &GroupRow::key);
    const bool has_members = group != run.groups.end() && !group->group.members.empty();
    return Json{{"dimension", name_of(row.dimension)},
                {"op", name_of(row.op)},
                {"least_bytes", size_of(row.least_size)},
                {"group", has_members ? Json(group->group.members.to_string()) : Json()},
                {"group_size", row.group_size > 0 ? Json(row.group_size) : Json()},
                {"gigabytes_per_second", static_cast<double>(row.bus_bytes.value) / as_double(row.time)},
                {"transfer_alone", row.transfer_alone}};
  });
}

}  // namespace

Json top_kernels_of(const RunResult& run, size_t limit) {
  return project(std::span(run.kernels).first(std::min(limit, run.kernels.size())),
                 [&](const KernelRow& kernel) {
                   return Json{{"name", kernel.name},
                               {"communicates", kernel.communicates},
                               {"launches", kernel.launches},
                               {"total_seconds", seconds(kernel.total)},
                               {"step_seconds", mean(kernel.measured.count(), run.measured_steps) / 1e9}};
                 });
}

Json traffic_of(const RunResult& run) {
  const Traffic& traffic = run.traffic;
  if (traffic.calls.empty()) return {};
  const double steps = mean(traffic.samples, traffic.ranks);
  return {
      {"source", traffic.source},
      {"per", traffic.per_step ? "step" : "capture"},
      {"dimensions",
       project(traffic.dimensions, [&](const DimensionRow& row) { return dimension_of(row, traffic); })},
      {"bus_bandwidth", bandwidths_of(run)},
      {"rank_to_rank", matrix_of(traffic.rank_flows, steps)},
      {"host_to_host", matrix_of(traffic.host_flows, steps)},
      {"flows_left_out", traffic.rank_flows.size() > kRowsListed || traffic.host_flows.size() > kRowsListed}};
}

}  // namespace lockstep::dashboards
