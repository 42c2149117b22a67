#include "whatif/mending.h"

#include "core/algorithms.h"
#include "core/statistics.h"

namespace lockstep::whatif {
namespace {

constexpr size_t kActivities = spellings(Activity{}).size();
// More would hardly move a median.
constexpr size_t kMostPeers = 64;

void scale(Nanos& time, double factor) { time = round_nanos(as_double(time) * factor); }

uint64_t calls_of(const Program& program) {
  uint64_t hash = 0;
  for (const Part& part : program.parts) hash = hash_combine(hash, part.op);
  return hash;
}

// Calls `visit(slot, time)` for each of a program's own times. A slot is an activity within a segment, or
// within the whole step.
void for_each_time(const Graph& graph, size_t p, bool by_segment, auto& timing, auto visit) {
  const std::vector<Node>& nodes = graph.programs()[p].nodes;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const size_t first_slot = by_segment ? nodes[i].segment * kActivities : 0;
    const size_t node = graph.first_node(p) + i;
    if (timing.delays[node] > 0ns)
      visit(first_slot + static_cast<size_t>(Activity::kIdle), timing.delays[node]);
    if (nodes[i].activity != Activity::kTransfer)
      visit(first_slot + static_cast<size_t>(nodes[i].activity), timing.durations[node]);
  }
}

std::vector<double> totals_of(const Graph& graph, size_t p, bool by_segment, const Timing& timing) {
  std::vector<double> totals(kActivities * (by_segment ? graph.programs()[p].parts.size() + 1 : 1));
  for_each_time(graph, p, by_segment, timing,
                [&](size_t slot, Nanos time) { totals[slot] += as_double(time); });
  return totals;
}

std::vector<double> median_totals(const Graph& graph, std::span<const size_t> peers, bool by_segment,
                                  const Timing& timing) {
  std::vector<std::vector<double>> totals;
  for (size_t i = 0; i < peers.size(); i += 1 + (peers.size() / kMostPeers))
    totals.push_back(totals_of(graph, peers[i], by_segment, timing));
  std::vector<double> medians(totals.front().size());
  for (size_t slot = 0; slot < medians.size(); ++slot)
    medians[slot] = median(project(totals, [slot](const auto& own) { return own[slot]; }));
  return medians;
}

// Without a device, the work between two calls has no name but those calls.
uint64_t kind_of(const Program& program, const Node& node) {
  if (program.on_device) return node.name.value;
  const auto op_at = [&](size_t part) {
    return part < program.parts.size() ? program.parts[part].op : Op::kOther;
  };
  return hash_combine(0, op_at(node.segment - size_t{1}), op_at(node.segment));
}

// Calls `visit(kind, node, recorded time)`. A host's work between two calls may be in several nodes.
void for_each_computation(const Graph& graph, auto visit) {
  for (size_t p = 0; p < graph.programs().size(); ++p) {
    const Program& program = graph.programs()[p];
    for (size_t i = 0; i < program.nodes.size(); ++i) {
      const Node& node = program.nodes[i];
      if (node.activity == Activity::kCompute)
        visit(kind_of(program, node), graph.first_node(p) + i, node.duration);
    }
  }
}

auto kind_of(const Graph& graph, const Graph::Transfer& transfer) {
  return std::tuple(transfer.name, transfer.op, graph.groups()[transfer.group].size(), transfer.size);
}

}  // namespace

std::vector<TraceRank> mend_ranks(const Graph& graph, const RankSet& ranks, const Stages& stages,
                                  Timing& timing) {
  // Ranks of a stage are alike in whole even where their calls differ, as they do when one has lost a kernel.
  using Role = std::pair<int32_t, std::optional<uint64_t>>;
  const auto roles_of = [&](const Program& program) {
    const int32_t stage = stages.contains(program.rank) ? stages.at(program.rank) : -1;
    return std::array{Role(stage, calls_of(program)), Role(stage, std::nullopt)};
  };
  std::map<Role, std::vector<size_t>> peers;
  std::vector<size_t> mended;
  for (size_t p = 0; p < graph.programs().size(); ++p) {
    if (ranks.contains(graph.programs()[p].rank)) {
      mended.push_back(p);
    } else {
      for (const Role& role : roles_of(graph.programs()[p])) peers[role].push_back(p);
    }
  }

  std::vector<TraceRank> without_peers;
  std::map<Role, std::vector<double>> medians;
  for (const size_t p : mended) {
    const auto roles = roles_of(graph.programs()[p]);
    const bool by_segment = peers.contains(roles[0]);
    const Role& role = roles[by_segment ? 0 : 1];
    if (!peers.contains(role)) {
      without_peers.push_back(graph.programs()[p].rank);
      continue;
    }
    if (!medians.contains(role)) medians[role] = median_totals(graph, peers[role], by_segment, timing);
    const std::vector<double> own = totals_of(graph, p, by_segment, timing);
    for_each_time(graph, p, by_segment, timing, [&, &usual = medians[role]](size_t slot, Nanos& time) {
      if (own[slot] > 0) scale(time, usual[slot] / own[slot]);
    });
  }
  return without_peers;
}

void mend_transfers(const Graph& graph, const RankSet& ranks, Timing& timing) {
  // Sizes that follow the data, as those of experts do, are compared by the byte.
  struct Like {
    std::vector<double> sound;
    std::vector<std::pair<size_t, double>> suspect;
  };
  std::map<std::tuple<NameHash, Op, Shape, int32_t>, Like> kinds;
  const std::vector<bool> has_ranks =
      project(graph.groups(), [&](const RankSet& group) { return group.count_shared(ranks) > 0; });
  for (size_t t = 0; t < graph.transfers().size(); ++t) {
    const Graph::Transfer& transfer = graph.transfers()[t];
    const int64_t bytes = std::max<int64_t>(1, transfer.size.value);
    const double slowness = as_double(graph.time_of(t)) / static_cast<double>(bytes);
    Like& like = kinds[{transfer.name, transfer.op, timing.shapes[transfer.group], log_bucket(bytes, 0)}];
    if (!has_ranks[transfer.group]) like.sound.push_back(slowness);
    if (has_ranks[transfer.group] || ranks.empty()) like.suspect.emplace_back(t, slowness);
  }
  for (const auto& [kind, like] : kinds) {
    if (like.sound.empty() || like.suspect.empty()) continue;
    // The lower middle, so that of two groups the faster counts.
    const double usual = quantile(like.sound, 0.5);
    for (const auto& [t, slowness] : like.suspect) {
      for (const Graph::Member& member : graph.members_of(t))
        scale(timing.durations[member.node], slowness > usual ? usual / slowness : 1);
    }
  }
}

void even_out_stages(const Graph& graph, Timing& timing) {
  constexpr auto kCompute = static_cast<size_t>(Activity::kCompute);
  std::vector<double> totals(graph.programs().size());
  for (size_t p = 0; p < totals.size(); ++p) totals[p] = totals_of(graph, p, false, timing)[kCompute];
  const double mean = std::accumulate(totals.begin(), totals.end(), 0.0) / static_cast<double>(totals.size());
  for (size_t p = 0; p < totals.size(); ++p) {
    for_each_time(graph, p, false, timing, [&](size_t slot, Nanos& time) {
      if (slot == kCompute && totals[p] > 0) scale(time, mean / totals[p]);
    });
  }
}

Balance::Balance(std::span<const Graph> graphs) {
  std::map<uint64_t, int64_t> counts;
  std::map<TransferKind, std::vector<double>> times;
  for (const Graph& graph : graphs) {
    for_each_computation(graph, [&](uint64_t kind, size_t /*node*/, Nanos time) {
      computations_[kind] += time;
      ++counts[kind];
    });
    for (size_t t = 0; t < graph.transfers().size(); ++t)
      times[kind_of(graph, graph.transfers()[t])].push_back(as_double(graph.time_of(t)));
  }
  for (auto& [kind, time] : computations_) time /= counts[kind];
  for (auto& [kind, all] : times) transfers_[kind] = round_nanos(median(std::move(all)));
}

void Balance::apply(const Graph& graph, Timing& timing) const {
  for_each_computation(graph, [&](uint64_t kind, size_t node, Nanos /*time*/) {
    timing.durations[node] = computations_.at(kind);
  });
  for (size_t t = 0; t < graph.transfers().size(); ++t) {
    for (const Graph::Member& member : graph.members_of(t))
      timing.durations[member.node] = transfers_.at(kind_of(graph, graph.transfers()[t]));
  }
}

}  // namespace lockstep::whatif
