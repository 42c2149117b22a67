#include "stages/card/observed_layout.h"

#include "core/algorithms.h"
#include "core/run_metrics.h"
#include "core/text.h"

namespace lockstep::card {
namespace {

constexpr ByteCount kSmallestTensor{1024};
// In a step of training: once forward and once backward at the very least, and this often for two layers.
constexpr int64_t kFewestTensorCalls = 2;
constexpr int64_t kUsualTensorCalls = 8;
constexpr double kMostTensorOverlapPercent = 5;

bool carries_tensors(const TrafficRow& row) {
  const bool is_large = row.least_size == kUnknownSize || row.least_size >= kSmallestTensor;
  const bool is_collective = row.op == Op::kOther || (involves_all(row.op) && row.op != Op::kBarrier);
  return is_large && is_collective && row.group_size > 1;
}

using Groups = std::map<GroupKey, const GroupRow*>;

bool is_named(const TrafficRow& row, const Groups& groups) {
  const bool has_dimension = row.dimension != Dimension::kWorld && row.dimension != Dimension::kUnknown;
  return has_dimension && groups.contains(row.group) &&
         !is_one_of(groups.at(row.group)->group.description, {"", "undefined", "default_pg"});
}

// Whether the rows' groups are alike in size and spacing, and the traces do not say what they are for.
bool are_one_unnamed_kind(std::span<const TrafficRow> rows, const Groups& groups) {
  std::set<std::pair<int32_t, int32_t>> shapes;
  for (const TrafficRow& row : rows) {
    if (is_named(row, groups)) return false;
    const RankSet members = groups.contains(row.group) ? groups.at(row.group)->group.members : RankSet();
    shapes.emplace(row.group_size, members.size() > 1 ? members[1].value - members[0].value : 0);
  }
  return shapes.size() == 1;
}

bool are_too_few_for_tensors(int64_t calls, const RunResult& run) {
  return !run.steps.empty() && calls > 0 && calls < kFewestTensorCalls * run.measured_steps;
}

// Without tensor parallelism, the replicas are the neighbouring ranks.
void unmask_replicas(std::span<TrafficRow> rows, const Groups& groups, const RunResult& run) {
  const auto is_guessed = [&](const TrafficRow& row) {
    return row.dimension == Dimension::kTensor && !is_named(row, groups);
  };
  std::map<int32_t, int64_t> calls_by_size;
  for (const TrafficRow& row : rows) calls_by_size[row.group_size] += is_guessed(row) ? row.calls : 0;
  for (TrafficRow& row : rows) {
    if (is_guessed(row) && are_too_few_for_tensors(calls_by_size[row.group_size], run))
      row.dimension = Dimension::kData;
  }
}

void describe_lone_group(std::span<const TrafficRow> rows, const RunResult& run, ObservedLayout& layout) {
  layout.lone_size = rows.front().group_size;
  layout.group_sizes = {{Dimension::kUnknown, {layout.lone_size}}};
  if (run.steps.empty()) return;

  std::map<std::pair<Op, ByteCount>, int64_t> alike;
  int64_t calls = 0;
  int64_t most_alike = 0;
  for (const TrafficRow& row : rows) {
    calls += row.calls;
    most_alike = std::max(most_alike, alike[{row.op, row.least_size}] += row.calls);
  }
  const bool is_hidden = metric_value(run, "compute_comm_overlap") > kMostTensorOverlapPercent;
  layout.lone_is_like_tensor = most_alike >= kUsualTensorCalls * run.measured_steps && !is_hidden;
  layout.lone_is_too_quiet_for_tensor = are_too_few_for_tensors(calls, run);
}

}  // namespace

const std::set<int32_t>& ObservedLayout::sizes(Dimension dimension) const {
  static const std::set<int32_t> none;
  const auto found = group_sizes.find(dimension);
  return found == group_sizes.end() ? none : found->second;
}

ObservedLayout observe_layout(const RunResult& run) {
  Groups groups;
  for (const GroupRow& row : run.groups) groups[row.key] = &row;

  ObservedLayout layout;
  std::vector<TrafficRow> reductions;
  for (const TrafficRow& row : run.traffic.calls) {
    layout.passes_messages |= is_point_to_point(row.op);
    if (!carries_tensors(row)) continue;
    if (row.op != Op::kAllToAll) {
      reductions.push_back(row);
      continue;
    }
    layout.all_to_all_sizes.insert(row.group_size);
    layout.has_experts |= row.dimension != Dimension::kContext && row.dimension != Dimension::kTensor;
    layout.is_doubtful |= groups.contains(row.group) && groups.at(row.group)->inferred;
  }
  // Recommenders exchange their embeddings by all-to-all.
  layout.has_experts &= std::ranges::none_of(run.kernels, [](const KernelRow& kernel) {
    return contains_any(lowercase(kernel.name),
                        {"embeddingbag", "embedding_bag", "split_embedding", "batched_embedding"});
  });

  unmask_replicas(reductions, groups, run);
  for (const TrafficRow& row : reductions)
    layout.group_sizes[row.dimension == Dimension::kWorld ? Dimension::kUnknown : row.dimension].insert(
        row.group_size);
  if (are_one_unnamed_kind(reductions, groups)) describe_lone_group(reductions, run, layout);
  for (const TrafficRow& row : reductions) {
    const bool is_of_replicas = layout.lone_size > 0 || row.dimension == Dimension::kData;
    if (is_of_replicas && row.op == Op::kReduceScatter)
      layout.sharded_size = std::max(layout.sharded_size, row.group_size);
  }

  const bool all_staged = std::ranges::all_of(run.ranks, [](const RankRow& row) { return row.stage >= 0; });
  if (all_staged && !run.ranks.empty() && run.ranks_read == run.world_size)
    layout.stages = std::ranges::max(project(run.ranks, &RankRow::stage)) + 1;
  return layout;
}

}  // namespace lockstep::card
