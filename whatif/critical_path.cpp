#include "whatif/critical_path.h"

namespace lockstep::whatif {
namespace {

// Shorter gaps between kernels are part of running them.
constexpr Nanos kShortestIdleness = 5us;

}  // namespace

// The schedule repeats, so a node of the step before is the same node, a step earlier.
std::vector<Stretch> critical_path(const Graph& graph, const Timing& timing, const Schedule& schedule) {
  std::vector<Stretch> path;
  Nanos left = schedule.step;
  const auto add = [&](TraceRank rank, Activity activity, Nanos length) {
    length = std::min(length, left);
    left -= length;
    if (!path.empty() && (length < 0ns || (path.back().rank == rank && path.back().activity == activity))) {
      path.back().length += length;
    } else if (length != 0ns) {
      path.push_back({rank, activity, length});
    }
  };

  auto node = static_cast<uint32_t>(std::ranges::max_element(schedule.ends) - schedule.ends.begin());
  for (size_t visits = 0; left > 0ns && visits < 2 * graph.size(); ++visits) {
    const Nanos end = schedule.ends[node];
    if (const uint32_t transfer = graph.transfer_of(node); transfer != Graph::kNoTransfer) {
      const uint32_t last = schedule.last_arrivals[transfer];
      if (schedule.starts[last] > schedule.starts[node] && schedule.starts[last] <= end) node = last;
    }
    const size_t p = graph.program_of(node);
    const Program& program = graph.programs()[p];
    const uint32_t first = graph.first_node(p);
    const Activity activity = program.nodes[node - first].activity;
    const Nanos delay = timing.delays[node];
    add(program.rank, activity, end - schedule.starts[node]);
    add(program.rank, delay < kShortestIdleness ? activity : Activity::kIdle, delay);

    if (schedule.rounds == 1 && node == first) break;
    node = first + std::ranges::max(program.dependencies_of(node - first), {}, [&](const Dependency& on) {
                     return schedule.ends[first + on.node] - (on.of_earlier_step ? schedule.step : 0ns);
                   }).node;
  }
  // Only a step that was replayed once has a start, for which the others have waited.
  add(graph.programs()[graph.program_of(node)].rank, Activity::kIdle, left);
  std::ranges::reverse(path);
  return path;
}

}  // namespace lockstep::whatif
