#pragma once

#include <vector>

#include "whatif/graph.h"

namespace lockstep::whatif {

// How long each node of a graph is to take.
struct Timing {
  std::vector<Nanos> delays;
  std::vector<Nanos> durations;  // of a call, its time on links that it has to itself
  std::vector<Shape> shapes;     // of the graph's groups

  // As recorded.
  Timing(const Graph& graph, const Seating& seating);
};

// Of the last round.
struct Schedule {
  Nanos step{};                         // from one round's end to the next's, as a mean over the ranks
  std::vector<Nanos> starts, ends;      // by node
  std::vector<uint32_t> last_arrivals;  // for each transfer, the node that it waited for
  int rounds = 0;
  int64_t forced =
      0;  // transfers that began without a member, since calls waited for one another in a circle
};

// Replays the step as discrete events, round after round, until its length has settled. So hosts run ahead
// and pipelines overlap their steps as they would, and nothing depends on how the recorded step began.
//
// A transfer begins once all its members have started. Those that leave through one port of a rank share it
// evenly.
Schedule replay(const Graph& graph, const Timing& timing);

// For a step that would not repeat, as when the profilers of some ranks have just started late. Each rank
// begins when it did, and the step is as long as its hosts take on average.
Schedule replay_once(const Graph& graph, const Timing& timing);

}  // namespace lockstep::whatif
