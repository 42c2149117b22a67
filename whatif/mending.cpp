#include "whatif/mending.h"

#include <utility>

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

// Two computations are of a kind if they have the same name, and as many of that name have come before them
// in their steps. So a kernel with two shapes is two kinds, and equal ranks stay as they are. Without a
// device, all work between two calls is one computation.
struct Computation {
  uint64_t kind = 0;
  Nanos time{};
  std::vector<std::pair<size_t, Nanos>> nodes;
};

std::vector<Computation> computations_of(const Graph& graph) {
  std::vector<Computation> computations;
  for (size_t p = 0; p < graph.programs().size(); ++p) {
    const Program& program = graph.programs()[p];
    std::map<NameHash, uint64_t> seen;
    std::optional<uint32_t> segment;
    for (size_t i = 0; i < program.nodes.size(); ++i) {
      const Node& node = program.nodes[i];
      if (node.activity != Activity::kCompute) continue;
      if (program.on_device || std::exchange(segment, node.segment) != node.segment)
        computations.push_back(
            {hash_combine(node.name.value, program.on_device ? seen[node.name]++ : node.segment)});
      computations.back().time += node.duration;
      computations.back().nodes.emplace_back(graph.first_node(p) + i, node.duration);
    }
  }
  return computations;
}

// By transfer, in the same way; its place is that on its first member.
std::vector<uint64_t> kinds_of_transfers(const Graph& graph) {
  std::vector<uint64_t> kinds(graph.transfers().size());
  for (size_t p = 0; p < graph.programs().size(); ++p) {
    std::map<uint64_t, uint64_t> seen;
    for (uint32_t node = graph.first_node(p); node < graph.first_node(p + 1); ++node) {
      const uint32_t t = graph.transfer_of(node);
      if (t == Graph::kNoTransfer || graph.members_of(t).front().node != node) continue;
      const Graph::Transfer& transfer = graph.transfers()[t];
      const uint64_t like = hash_combine(transfer.name.value, transfer.op,
                                         graph.groups()[transfer.group].size(), transfer.size.value);
      kinds[t] = hash_combine(like, seen[like]++);
    }
  }
  return kinds;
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
  std::map<uint64_t, std::vector<double>> times;
  for (const Graph& graph : graphs) {
    for (const Computation& one : computations_of(graph)) {
      computations_[one.kind] += one.time;
      ++counts[one.kind];
    }
    const std::vector<uint64_t> kinds = kinds_of_transfers(graph);
    for (size_t t = 0; t < kinds.size(); ++t) times[kinds[t]].push_back(as_double(graph.time_of(t)));
  }
  for (auto& [kind, time] : computations_) time /= counts[kind];
  for (auto& [kind, all] : times) transfers_[kind] = round_nanos(median(std::move(all)));
}

void Balance::apply(const Graph& graph, Timing& timing) const {
  for (const auto& [kind, time, nodes] : computations_of(graph)) {
    const Nanos mean = computations_.at(kind);
    for (const auto& [node, own] : nodes)
      timing.durations[node] = time > 0ns ? round_nanos(as_double(mean) * ratio(own, time)) : mean;
  }
  const std::vector<uint64_t> kinds = kinds_of_transfers(graph);
  for (size_t t = 0; t < kinds.size(); ++t) {
    for (const Graph::Member& member : graph.members_of(t))
      timing.durations[member.node] = transfers_.at(kinds[t]);
  }
}

}  // namespace lockstep::whatif
