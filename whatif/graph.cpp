#include "whatif/graph.h"

#include <map>

#include "core/algorithms.h"
#include "core/statistics.h"

namespace lockstep::whatif {
namespace {

// A call on its way into a transfer.
struct Entry {
  CollectiveKey key;
  uint32_t node = 0;
  uint32_t program = 0;
  uint32_t own_node = 0;
};

// A batch's kernel ends with its last peer, so no part of it has transferred for longer than since then.
Nanos transfer_time(const Program& program, size_t part) {
  const Interval span = program.parts[part].span;
  while (part > 0 && program.parts[part - 1].span == span) --part;
  Nanos wait{};
  for (; part < program.parts.size() && program.parts[part].span == span; ++part)
    wait = std::max(wait, program.parts[part].wait);
  return span.length() - wait;
}

RankSet members_by_guess(const Program& program, const Part& part, int32_t world_size) {
  if (is_point_to_point(part.op)) {
    // Pipelines put their stages as far apart as they can.
    const TraceRank far((program.rank.value + (world_size / 2)) % world_size);
    return RankSet({program.rank, part.peer == kNoRank ? far : part.peer});
  }
  const int32_t size = part.group_size > 0 ? part.group_size : world_size;
  return RankSet::strided(program.rank.value - (program.rank.value % size), 1, size);
}

// For each of a port's transfers: the share of its time that it would take alone.
std::vector<double> shares_alone(std::span<const Interval> spans) {
  std::vector<std::pair<Nanos, int>> changes;
  for (const Interval span : spans) changes.insert(changes.end(), {{span.begin, 1}, {span.end, -1}});
  std::ranges::sort(changes);
  std::vector<double> progress(changes.size());  // that any one of them makes until then
  int running = 0;
  for (size_t i = 1; i < changes.size(); ++i) {
    running += changes[i - 1].second;
    progress[i] =
        progress[i - 1] + (as_double(changes[i].first - changes[i - 1].first) / std::max(1, running));
  }
  const auto until = [&](Nanos time) {
    return progress[std::ranges::lower_bound(changes, std::pair(time, -1)) - changes.begin()];
  };
  return project(spans, [&](Interval span) {
    return span.length() > 0ns ? (until(span.end) - until(span.begin)) / as_double(span.length()) : 1;
  });
}

}  // namespace

Graph::Graph(std::vector<Program> programs, const Seating& seating, int32_t world_size)
    : programs_(std::move(programs)) {
  for (const Program& program : programs_)
    first_nodes_.push_back(first_nodes_.back() + static_cast<uint32_t>(program.nodes.size()));
  link_nodes();
  join_calls(world_size);
  take_out_sharing(seating);
  take_out_unseen_waits();
}

size_t Graph::program_of(uint32_t node) const {
  return std::ranges::upper_bound(first_nodes_, node) - first_nodes_.begin() - 1;
}

std::vector<Shape> Graph::shapes(const Seating& seating) const {
  return project(groups_, [&](const RankSet& group) { return seating.shape_of(group); });
}

Nanos Graph::time_of(size_t transfer) const {
  return round_nanos(
      median(project(members_of(transfer), [](const Member& member) { return as_double(member.time); })));
}

void Graph::link_nodes() {
  const auto for_each_edge = [this](auto visit) {
    for (size_t p = 0; p < programs_.size(); ++p) {
      for (uint32_t i = 0; i < programs_[p].nodes.size(); ++i) {
        for (const Dependency& on : programs_[p].dependencies_of(i))
          visit(first_nodes_[p] + i, first_nodes_[p] + on.node, on.of_earlier_step);
      }
    }
  };
  first_dependents_.resize(size() + 1);
  dependency_counts_.resize(size());
  for_each_edge([this](uint32_t node, uint32_t on, bool of_earlier_step) {
    if (of_earlier_step) {
      carried_.emplace_back(node, on);
      return;
    }
    ++dependency_counts_[node];
    ++first_dependents_[on];
  });
  std::partial_sum(first_dependents_.begin(), first_dependents_.end(), first_dependents_.begin());
  dependents_.resize(first_dependents_.back());
  for_each_edge([this](uint32_t node, uint32_t on, bool of_earlier_step) {
    if (!of_earlier_step) dependents_[--first_dependents_[on]] = node;
  });
}

void Graph::join_calls(int32_t world_size) {
  std::vector<Entry> entries;
  for (uint32_t p = 0; p < programs_.size(); ++p) {
    for (uint32_t i = 0; i < programs_[p].nodes.size(); ++i) {
      const Node& node = programs_[p].nodes[i];
      if (node.activity == Activity::kTransfer)
        entries.push_back({programs_[p].parts[node.segment].key, first_nodes_[p] + i, p, i});
    }
  }
  const auto identity = [](const Entry& entry) {
    return std::pair(entry.key, entry.key == kUnmatched ? entry.node : 0);
  };
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.key, entry.node); });

  transfer_of_.assign(size(), kNoTransfer);
  std::map<RankSet, uint32_t> rows;
  for (const std::span<Entry> joined : chunks_by(entries, identity)) {
    Transfer transfer;
    for (const Entry& entry : joined) {
      const Program& program = programs_[entry.program];
      const Node& node = program.nodes[entry.own_node];
      const Part& part = program.parts[node.segment];
      members_.push_back({entry.node, entry.program, transfer_time(program, node.segment), 0ns,
                          !part.left_early, part.op != Op::kRecv});
      transfer_of_[entry.node] = static_cast<uint32_t>(transfers_.size());
      transfer.size = std::max(transfer.size, part.size);
      if (&entry != &joined.front()) continue;

      const auto [row, is_new] = rows.try_emplace(
          part.group >= 0 ? program.groups[part.group] : members_by_guess(program, part, world_size),
          rows.size());
      if (is_new) groups_.push_back(row->first);
      transfer.group = row->second;
      transfer.name = node.name;
      transfer.op = is_point_to_point(part.op) ? Op::kSendRecv : part.op;
    }
    const int32_t ranks = groups_[transfer.group].size();
    const bool gathers = transfer.op == Op::kAllGather || transfer.op == Op::kGather;
    if (gathers && transfer.size != kUnknownSize &&
        __builtin_mul_overflow(transfer.size.value, ranks, &transfer.size.value))
      transfer.size = kUnknownSize;
    transfer.members_end = static_cast<uint32_t>(members_.size());
    transfer.is_whole = std::ssize(joined) >= ranks;
    transfers_.push_back(transfer);
  }
}

// The replay makes transfers share a rank's port, so their recorded sharing must not count a second time.
void Graph::take_out_sharing(const Seating& seating) {
  struct Port {
    std::vector<Interval> spans;
    std::vector<size_t> transfers;
  };
  const std::vector<Shape> of_groups = shapes(seating);
  std::vector<PerLevel<Port>> ports(programs_.size());
  for (size_t t = 0; t < transfers_.size(); ++t) {
    for (const Member& member : members_of(t)) {
      if (!transfers_[t].is_whole || !member.sends || !member.waits) continue;
      const Program& program = programs_[member.program];
      const Nanos end =
          program.parts[program.nodes[member.node - first_nodes_[member.program]].segment].span.end;
      Port& port = ports[member.program][of_groups[transfers_[t].group].level()];
      port.spans.push_back({end - member.time, end});
      port.transfers.push_back(t);
    }
  }
  std::vector<double> shares(transfers_.size(), 1);
  for (const PerLevel<Port>& both : ports) {
    for (const Level level : kLevels) {
      const std::vector<double> own = shares_alone(both[level].spans);
      for (size_t i = 0; i < own.size(); ++i)
        shares[both[level].transfers[i]] = std::min(shares[both[level].transfers[i]], own[i]);
    }
  }
  for (Member& member : members_) {
    if (member.waits) member.time = round_nanos(as_double(member.time) * shares[transfer_of_[member.node]]);
  }
}

// Where members lack a trace, like calls would all take as long as the faster ones if nobody were late.
void Graph::take_out_unseen_waits() {
  constexpr double kFaster = 0.25;
  std::map<std::tuple<Op, uint32_t, ByteCount, NameHash>, std::vector<Member*>> alike;
  for (Member& member : members_) {
    const Transfer& transfer = transfers_[transfer_of_[member.node]];
    if (!transfer.is_whole && transfer.size != kUnknownSize)
      alike[{transfer.op, transfer.group, transfer.size, transfer.name}].push_back(&member);
  }
  for (const auto& [kind, members] : alike) {
    const Nanos usual = round_nanos(
        quantile(project(members, [](const Member* member) { return as_double(member->time); }), kFaster));
    for (Member* member : members) {
      member->unseen = std::max(0ns, member->time - usual);
      member->time -= member->unseen;
    }
  }
}

}  // namespace lockstep::whatif
