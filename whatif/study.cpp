#include "whatif/study.h"

#include <fmt/core.h>

#include "core/algorithms.h"
#include "core/text.h"
#include "core/threads.h"

namespace lockstep::whatif {
namespace {

// Beyond this ratio of work to marks, the host has got ahead, and would have to wait sooner or later.
constexpr double kHostAhead = 1.03;

void change_speeds(const Graph& graph, const Scenario& scenario, Timing& timing) {
  if (scenario.compute_speed == 1 && scenario.kernel_speeds.empty()) return;
  auto time = timing.durations.begin();
  for (const Program& program : graph.programs()) {
    for (const Node& node : program.nodes) {
      double speed = node.activity == Activity::kCompute ? scenario.compute_speed : 1;
      if (const auto own = scenario.kernel_speeds.find(node.name); own != scenario.kernel_speeds.end())
        speed *= own->second;
      *time = round_nanos(as_double(*time) / speed);
      ++time;
    }
  }
}

}  // namespace

Study::Study(std::vector<std::vector<Program>> steps, const Roster& roster, const Workload& card,
             Network network, Stages stages)
    : seating_(roster, card),
      network_(std::move(network)),
      stages_(std::move(stages)),
      world_size_(roster.world_size) {
  for (std::vector<Program>& programs : steps)
    graphs_.emplace_back(std::move(programs), seating_, world_size_);
  measure();
  fit_network();
}

void Study::measure() {
  Nanos marks{}, work{}, lead{};
  int64_t count = 0;
  for (const Graph& graph : graphs_) {
    for (const Program& program : graph.programs()) {
      marks += program.mark.length();
      work += program.work.length();
      lead += program.work.end - program.mark.end;
      ++count;
    }
  }
  // An engine that idles between its steps has long work too, but its host is not ahead.
  measures_work_ = marks > 0ns && ratio(std::min(work, marks + lead), marks) > kHostAhead;
  const std::span<const Program> first = graphs_.front().programs();
  replays_once_ = !measures_work_ && first.size() > 1 && std::ranges::none_of(first, &Program::repeats);
  measured_ = (measures_work_ ? work : marks) / count;
}

void Study::fit_network() {
  std::vector<Observation> observations;
  for (const Graph& graph : graphs_) {
    const std::vector<Shape> shapes = graph.shapes(seating_);
    for (size_t t = 0; t < graph.transfers().size(); ++t) {
      const Graph::Transfer& transfer = graph.transfers()[t];
      const Message message{transfer.op, shapes[transfer.group], static_cast<double>(transfer.size.value)};
      if (message.shape.ranks > message.shape.nodes) uses_.up = true;
      if (message.shape.nodes > 1) uses_.out = true;
      if (transfer.is_whole && transfer.size != kUnknownSize)
        observations.push_back({message, seconds(graph.time_of(t))});
    }
  }
  network_.fit(observations, Source::kTransfers);
}

// Each transfer keeps its own luck: its recorded time is multiplied by what the model says of the change.
void Study::change_network(const Graph& graph, const Scenario& scenario, Timing& timing) const {
  if (scenario.network == NetworkChange() && !scenario.node_size) return;
  const std::vector<Shape> shapes = timing.shapes;
  if (scenario.node_size) timing.shapes = graph.shapes(Seating(*scenario.node_size));
  std::map<std::tuple<Op, Shape, Shape, ByteCount>, double> factors;
  for (size_t t = 0; t < graph.transfers().size(); ++t) {
    const Graph::Transfer& transfer = graph.transfers()[t];
    Message before{transfer.op, shapes[transfer.group], static_cast<double>(transfer.size.value)};
    if (before.shape.ranks < 2) continue;
    const auto [factor, is_new] =
        factors.try_emplace({transfer.op, before.shape, timing.shapes[transfer.group], transfer.size});
    if (is_new || transfer.size == kUnknownSize) {
      if (transfer.size == kUnknownSize) before.bytes = network_.bytes_in(before, seconds(graph.time_of(t)));
      const Message after{transfer.op, timing.shapes[transfer.group], before.bytes};
      factor->second = network_.time(after, scenario.network) / network_.time(before);
    }
    for (const Graph::Member& member : graph.members_of(t))
      timing.durations[member.node] = round_nanos(as_double(timing.durations[member.node]) * factor->second);
  }
}

Prediction Study::predict(const Scenario& scenario, int threads, bool with_paths) const {
  const std::optional<Balance> balance =
      scenario.is_balanced ? std::optional<Balance>(graphs_) : std::nullopt;
  std::vector<Prediction> steps(graphs_.size());
  parallel_for(graphs_.size(), threads, [&](size_t i) {
    const Graph& graph = graphs_[i];
    Timing timing(graph, seating_);
    if (!scenario.mended.empty()) {
      steps[i].without_peers = mend_ranks(graph, scenario.mended, stages_, timing);
      mend_transfers(graph, scenario.mended, timing);
    }
    if (scenario.mends_all_transfers) mend_transfers(graph, {}, timing);
    if (scenario.evens_out_stages) even_out_stages(graph, timing);
    if (balance) balance->apply(graph, timing);
    change_speeds(graph, scenario, timing);
    change_network(graph, scenario, timing);

    const Schedule schedule = replays_once_ ? replay_once(graph, timing) : replay(graph, timing);
    steps[i].step = schedule.step;
    steps[i].forced = schedule.forced;
    if (with_paths) steps[i].paths = {critical_path(graph, timing, schedule)};
  });

  Prediction all;
  for (Prediction& step : steps) {
    all.step += step.step;
    all.forced += step.forced;
    append(all.paths, std::move(step.paths));
    append(all.without_peers, std::move(step.without_peers));
  }
  all.step /= std::ssize(steps);
  sort_unique(all.without_peers);
  return all;
}

std::vector<std::string> Study::assumptions() const {
  const Graph& graph = graphs_.front();
  const auto count = [&](auto holds) { return std::ranges::count_if(graph.transfers(), holds); };
  const int64_t partial = count([](const Graph::Transfer& transfer) { return !transfer.is_whole; });
  const int64_t sizeless =
      count([](const Graph::Transfer& transfer) { return transfer.size == kUnknownSize; });
  const std::string all = counted(std::ssize(graph.transfers()), "call");

  std::vector<std::string> assumed;
  if (graph.programs().size() == 1 && (world_size_ > 1 || partial > 0)) {
    assumed.emplace_back("only one rank has a trace, so the others are taken to change as it does");
  } else if (std::ssize(graph.programs()) < world_size_) {
    assumed.push_back(
        fmt::format("only {} of {} ranks have these steps, so the others are taken to change as those do",
                    graph.programs().size(), world_size_));
  }
  if (partial > 0) {
    assumed.push_back(
        fmt::format("{} of a step's {} lack a member, and steady waiting for it passes for transfer, so the "
                    "network may matter less than predicted",
                    partial, all));
  }
  if (sizeless > 0)
    assumed.push_back(
        fmt::format("{} of a step's {} have no size, so it is inferred from their time", sizeless, all));
  if (!graph.programs().front().step.valid())
    assumed.emplace_back("the traces mark no steps, so the capture counts as one");
  const auto is_host_work = [](const Node& node) {
    return node.activity == Activity::kHost && node.duration > 0ns;
  };
  if (graph.programs().front().on_device &&
      std::ranges::none_of(graph.programs().front().nodes, is_host_work))
    assumed.emplace_back("the traces have no launches, so the device's idle time stays as it was");
  if (replays_once_)
    assumed.emplace_back("the capture has fewer than three steps, so each rank starts when it did");
  if (measures_work_)
    assumed.emplace_back("the steps' marks only launch their work, so a step is measured on the device");
  if (!seating_.assumption().empty() && !graph.transfers().empty()) assumed.push_back(seating_.assumption());
  return assumed;
}

std::vector<std::string> Study::doubts(const Scenario& scenario) const {
  const Graph& graph = graphs_.front();
  std::vector<std::string> doubts;
  Nanos partial{};
  for (size_t t = 0; t < graph.transfers().size(); ++t) {
    if (!graph.transfers()[t].is_whole) partial += graph.time_of(t) * std::ssize(graph.members_of(t));
  }
  const double share = ratio(partial / std::ssize(graph.programs()), measured_);
  if (share > kTolerableReplayError && (scenario.network != NetworkChange() || scenario.node_size)) {
    doubts.push_back(
        fmt::format("calls that lack a member take {:.0f}% of a step. If that rank is late, the network "
                    "matters less than predicted; record all ranks",
                    100 * share));
  }

  const auto is_sound = [&](const RankSet& group) { return group.count_shared(scenario.mended) == 0; };
  if (!scenario.mended.empty() && !graph.groups().empty() && std::ranges::none_of(graph.groups(), is_sound))
    doubts.emplace_back(
        "all calls include a mended rank, so there are none to compare its link with. If that is slow too, "
        "mending it would win more");

  const PerLevel<bool> will_use{scenario.node_size > 1,
                                scenario.node_size.value_or(world_size_) < world_size_};
  for (const Level level : kLevels) {
    if (will_use[level] && network_.usual(level).source == Source::kAssumed) {
      doubts.push_back(
          fmt::format("nothing shows the links {} nodes, so their speed is a guess. Give --nccl-tests, or "
                      "put bandwidth_gbps in the card",
                      level == Level::kScaleUp ? "within" : "between"));
    }
  }
  return doubts;
}

}  // namespace lockstep::whatif
