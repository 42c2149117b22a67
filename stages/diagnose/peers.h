#pragma once

#include <span>
#include <vector>

#include "stages/diagnose/kernel_speed.h"
#include "stages/diagnose/survey.h"

// Holds each rank's own work against that of the other ranks in its role, step by step. Own work is a
// duration on the rank's own clock, so no clock error enters, and a rank that only waits for a slow one does
// not look slow.
namespace lockstep::diagnose {

// Fewer steps cannot show that anything persists.
constexpr size_t kStepsToJudge = 3;
// Fewer ranks cannot show how much healthy ones differ.
constexpr size_t kRanksForSpread = 12;

struct StepComparison {
  const StepRow* own;
  // A server's steps differ in length, and so do their noise and what a fault adds. All times here are
  // divided by this, which brings a long step down to about the length of a typical one.
  double scale = 1;
  // The medians of the peers in this step.
  double compute_ns = 0;
  double loading_ns = 0;
  double idle_ns = 0;
  double work_ns = 0;
  double extra_load = 0;   // its load over theirs, minus one, by the measure that says most
  double extra_batch = 0;  // the same by Load::early_blocks
  double extra_silence_ns = 0;
  bool is_pause = false;  // far too long for noise, and not for a larger load
  bool is_hidden_pause =
      false;  // as long a pause of the host, while the device had work or had to wait anyway

  [[nodiscard]] double excess_ns() const { return (as_double(own->own_work()) / scale) - work_ns; }
  [[nodiscard]] double compute_excess_ns() const { return (as_double(own->compute) / scale) - compute_ns; }
  [[nodiscard]] double loading_excess_ns() const { return (as_double(own->loading) / scale) - loading_ns; }
  [[nodiscard]] double idle_excess_ns() const { return (as_double(own->idle) / scale) - idle_ns; }
  [[nodiscard]] double stall_excess_ns() const { return loading_excess_ns() + idle_excess_ns(); }
  [[nodiscard]] double unscaled_excess_ns() const { return scale * excess_ns(); }
  // Whether it computed longer because it was given more to do.
  [[nodiscard]] bool is_overloaded() const;
};

// Standard deviations of an excess, which are 0 if there are too few ranks to say.
struct Noise {
  double between_steps_ns = 0;
  double between_ranks_ns = 0;  // ordinary ones
};

// What is ordinary among the ranks that a rank is compared with.
struct Norm {
  size_t ranks = 0;
  Noise work;
  Noise stalls;  // loading and idle time, which stay steady even where the batches differ
  // How many pauses a rank has by chance that are at least half as long as this rank's.
  double chance_pauses = 0;
  double pause_rate = 0;  // the share of steps in which a typical other rank pauses

  size_t devices = 0;  // whose kernels are compared, which may be of other replicas
  double slowdown_spread = 0;
};

struct Comparison {
  const RankProfile* rank;
  std::vector<StepComparison> steps;  // those that a peer also has
  double excess_ns = 0;               // the median over the steps
  double peer_work_ns = 0;            // the same
  KernelSpeed speed;
  Norm norm;
  size_t others = 0;           // the traced ranks that it could keep waiting
  bool in_lone_stage = false;  // see lone_stages.h
  bool held_against_stages = false;

  [[nodiscard]] std::vector<StepComparison> pauses() const;
  // A hidden pause costs nothing, but shows that one which did was no accident.
  [[nodiscard]] size_t count_pauses() const;
};

using Peers = std::span<Comparison* const>;
using Excess = double (StepComparison::*)() const;

// For the whole ranks, in order.
std::vector<Comparison> compare_with_peers(const Survey& survey, const Roster& roster);

}  // namespace lockstep::diagnose
