#include "whatif/replay.h"

#include <queue>
#include <utility>

#include "whatif/shared_ports.h"

namespace lockstep::whatif {
namespace {

constexpr int kMostRounds = 8;
constexpr double kSettled = 1e-3;

// Only transfers affect one another, so only they go through a queue. Any other node's end is known as soon
// as those of its dependencies are.
class Replayer {
 public:
  Replayer(const Graph& graph, const Timing& timing)
      : graph_(graph),
        timing_(timing),
        schedule_{.starts = std::vector<Nanos>(graph.size()),
                  .ends = std::vector<Nanos>(graph.size()),
                  .last_arrivals = std::vector<uint32_t>(graph.transfers().size())},
        ports_(2 * graph.programs().size(), graph.transfers().size()) {}

  Schedule run() && {
    double finish = 0;
    double step = 0;
    for (bool is_settled = false; !is_settled && schedule_.rounds < kMostRounds; ++schedule_.rounds) {
      run_round();
      const double last_step = std::exchange(step, mean_finish() - finish);
      finish += step;
      is_settled = schedule_.rounds > 0 && std::abs(step - last_step) <= kSettled * step;
    }
    schedule_.step = round_nanos(step);
    return std::move(schedule_);
  }

  Schedule run_once() && {
    const std::span<const Program> programs = graph_.programs();
    for (size_t p = 0; p < programs.size(); ++p) {
      for (size_t i = 0; i < programs[p].nodes.size(); ++i)
        schedule_.ends[graph_.first_node(p) + i] =
            programs[p].start + programs[p].earlier_ends[programs[p].nodes[i].stream];
    }
    run_round();
    for (size_t p = 0; p < programs.size(); ++p) {
      const uint32_t last_on_host = programs[p].dependencies_of(0).front().node;
      schedule_.step += schedule_.ends[graph_.first_node(p) + last_on_host] - programs[p].start;
    }
    schedule_.step /= std::ssize(programs);
    schedule_.rounds = 1;
    return std::move(schedule_);
  }

 private:
  struct Meeting {
    uint32_t absent = 0;
    bool has_begun = false;
    Nanos latest = Nanos::min();
    Nanos work{};
  };

  [[nodiscard]] double mean_finish() const {
    double sum = 0;
    for (size_t p = 0; p < graph_.programs().size(); ++p)
      sum += as_double(std::ranges::max(
          std::span(schedule_.ends).subspan(graph_.first_node(p), graph_.programs()[p].nodes.size())));
    return sum / static_cast<double>(graph_.programs().size());
  }

  void run_round() {
    std::ranges::fill(schedule_.starts, Nanos::min());
    for (const auto& [node, earlier] : graph_.carried())
      schedule_.starts[node] = std::max(schedule_.starts[node], schedule_.ends[earlier]);
    waiting_ = graph_.dependency_counts();
    meetings_.assign(graph_.transfers().size(), {});
    arrived_.assign(graph_.size(), false);
    for (size_t t = 0; t < meetings_.size(); ++t)
      meetings_[t].absent = static_cast<uint32_t>(graph_.members_of(t).size());
    for (uint32_t node = 0; node < graph_.size(); ++node) {
      if (waiting_[node] == 0) ready_.push_back(node);
    }
    unfinished_ = graph_.size();
    schedule_.forced = 0;
    now_ = Nanos::min();
    while (unfinished_ > 0) {
      start_ready_nodes();
      if (!take_next_event() && unfinished_ > 0) force_waiting_transfers();
    }
  }

  void start_ready_nodes() {
    while (!ready_.empty()) {
      const uint32_t node = ready_.back();
      ready_.pop_back();
      const Nanos start = schedule_.starts[node] += timing_.delays[node];
      const uint32_t transfer = graph_.transfer_of(node);
      if (transfer == Graph::kNoTransfer) {
        finish(node, start + timing_.durations[node]);
      } else {
        arrive(node, transfer);
      }
    }
  }

  void finish(uint32_t node, Nanos end) {
    schedule_.ends[node] = end;
    --unfinished_;
    for (const uint32_t dependent : graph_.dependents_of(node)) {
      schedule_.starts[dependent] = std::max(schedule_.starts[dependent], end);
      if (--waiting_[dependent] == 0) ready_.push_back(dependent);
    }
  }

  void arrive(uint32_t node, uint32_t transfer) {
    Meeting& meeting = meetings_[transfer];
    const Graph::Member& member =
        *std::ranges::lower_bound(graph_.members_of(transfer), node, {}, &Graph::Member::node);
    const Nanos start = schedule_.starts[node];
    if (!member.waits || meeting.has_begun) finish(node, start + member.unseen + timing_.durations[node]);
    if (meeting.has_begun) return;
    arrived_[node] = member.waits;
    if (start > meeting.latest) {
      meeting.latest = start;
      schedule_.last_arrivals[transfer] = node;
    }
    if (--meeting.absent == 0) enqueue(transfer);
  }

  void enqueue(uint32_t transfer) {
    meetings_[transfer].has_begun = true;
    beginnings_.emplace(meetings_[transfer].latest, transfer);
  }

  std::span<const uint32_t> ports_of(uint32_t transfer) {
    const Graph::Transfer& own = graph_.transfers()[transfer];
    const auto level = static_cast<uint32_t>(timing_.shapes[own.group].level());
    own_ports_.clear();
    for (const Graph::Member& member : graph_.members_of(transfer)) {
      if (own.is_whole && member.sends && arrived_[member.node])
        own_ports_.push_back((2 * member.program) + level);
    }
    return own_ports_;
  }

  // False if there is none.
  bool take_next_event() {
    const auto ending = ports_.next();
    if (ending && (beginnings_.empty() || ending->first <= beginnings_.top().first)) {
      const auto [end, transfer] = *ending;
      now_ = end;
      ports_.end(transfer, ports_of(transfer));
      for (const Graph::Member& member : graph_.members_of(transfer)) {
        if (arrived_[member.node])
          finish(member.node,
                 end + member.unseen + timing_.durations[member.node] - meetings_[transfer].work);
      }
      return true;
    }
    if (beginnings_.empty()) return false;
    const auto [begin, transfer] = beginnings_.top();
    beginnings_.pop();
    // The members have the links in common for as long as the first of them needs.
    std::optional<Nanos> work;
    for (const Graph::Member& member : graph_.members_of(transfer)) {
      if (arrived_[member.node]) work = std::min(work.value_or(Nanos::max()), timing_.durations[member.node]);
    }
    now_ = std::max(now_, begin);
    ports_.begin(transfer, ports_of(transfer), meetings_[transfer].work = work.value_or(0ns), now_);
    return true;
  }

  // Only calls that were wrongly matched can wait for one another. The one that has waited longest goes
  // ahead.
  void force_waiting_transfers() {
    std::optional<uint32_t> first;
    for (uint32_t t = 0; t < meetings_.size(); ++t) {
      const Meeting& meeting = meetings_[t];
      if (!meeting.has_begun && meeting.latest != Nanos::min() &&
          (!first || meeting.latest < meetings_[*first].latest))
        first = t;
    }
    ++schedule_.forced;
    enqueue(first.value());
  }

  const Graph& graph_;
  const Timing& timing_;
  Schedule schedule_;  // until a node is ready, its start is the latest end of its dependencies so far
  SharedPorts ports_;
  std::vector<uint32_t> waiting_, ready_, own_ports_;
  std::vector<bool> arrived_;  // in time to wait for its transfer
  std::vector<Meeting> meetings_;
  std::priority_queue<std::pair<Nanos, uint32_t>, std::vector<std::pair<Nanos, uint32_t>>, std::greater<>>
      beginnings_;
  size_t unfinished_ = 0;
  Nanos now_{};
};

}  // namespace

Timing::Timing(const Graph& graph, const Seating& seating) : shapes(graph.shapes(seating)) {
  delays.reserve(graph.size());
  durations.reserve(graph.size());
  for (const Program& program : graph.programs()) {
    for (const Node& node : program.nodes) {
      delays.push_back(node.delay);
      durations.push_back(node.duration);
    }
  }
  for (size_t t = 0; t < graph.transfers().size(); ++t) {
    for (const Graph::Member& member : graph.members_of(t)) durations[member.node] = member.time;
  }
}

Schedule replay(const Graph& graph, const Timing& timing) { return Replayer(graph, timing).run(); }

Schedule replay_once(const Graph& graph, const Timing& timing) { return Replayer(graph, timing).run_once(); }

}  // namespace lockstep::whatif
