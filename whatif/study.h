#pragma once

#include <span>
#include <string>
#include <vector>

#include "whatif/critical_path.h"
#include "whatif/mending.h"
#include "whatif/scenario.h"

namespace lockstep::whatif {

struct Prediction {
  Nanos step{};                             // the mean of the steps
  std::vector<std::vector<Stretch>> paths;  // the critical one of each step, if they were asked for
  std::vector<TraceRank> without_peers;     // the ranks that could not be mended
  int64_t forced = 0;                       // see Schedule
};

// Some steps of a run, and the network that they imply. Any thread may ask it.
class Study {
 public:
  // There is at least one step, whose programs are in order of rank. The `network` is fitted to the run's own
  // transfers, and stays as it is at a level that has none.
  Study(std::vector<std::vector<Program>> steps, const Roster& roster, const Workload& card, Network network,
        Stages stages = {});

  [[nodiscard]] std::span<const Graph> graphs() const { return graphs_; }
  [[nodiscard]] const Network& network() const { return network_; }
  [[nodiscard]] const Seating& seating() const { return seating_; }
  // The mean of the steps' marks; or of their work, if the marks only launch it.
  [[nodiscard]] Nanos measured() const { return measured_; }
  // Whether any transfer uses links of that level.
  [[nodiscard]] bool uses(Level level) const { return uses_[level]; }
  // What the traces do not say, as sentences.
  [[nodiscard]] std::vector<std::string> assumptions() const;

  // Why the traces cannot support a prediction of it, whatever the error of the unchanged replay.
  [[nodiscard]] std::vector<std::string> doubts(const Scenario& scenario) const;

  [[nodiscard]] Prediction predict(const Scenario& scenario, int threads = 1, bool with_paths = false) const;

 private:
  void measure();
  void fit_network();
  void change_network(const Graph& graph, const Scenario& scenario, Timing& timing) const;

  Seating seating_;
  Network network_;
  Stages stages_;
  int32_t world_size_;
  std::vector<Graph> graphs_;
  Nanos measured_{};
  bool measures_work_ = false;
  bool replays_once_ = false;
  PerLevel<bool> uses_;
};

}  // namespace lockstep::whatif
