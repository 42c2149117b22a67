#pragma once

#include <span>
#include <vector>

#include "core/results.h"
#include "stages/align/clocks.h"
#include "stages/diagnose/accounting.h"

// What the root learns of each rank. Apart from its steps, the size is bounded.
namespace lockstep::diagnose {

// How a rank communicates, which shows what part it plays in the job. Sizes stay out, since they follow each
// replica's data.
struct Program {
  uint64_t ops = 0;           // a bit for each that it uses regularly
  double calls_per_step = 0;  // 0 without step marks
  std::vector<GroupKey> groups;

  // Of its sends and receives.
  uint64_t message_order = 0;  // a hash; 0 if it has none
  std::vector<TraceRank> partners;
  RankSet message_group;  // if they all name the same

  [[nodiscard]] bool uses(Op op) const { return ((ops >> static_cast<unsigned>(op)) & 1) != 0; }
  void serialize(auto& archive) {
    archive(ops, calls_per_step, groups, message_order, partners, message_group);
  }
};

struct StepFacts {
  CaptureId capture;
  timeline::Load load;
  Nanos silence{};
  bool inner = true;   // as in timeline::Step
  bool intact = true;  // no call is missing, whose time could pass for idleness

  void serialize(auto& archive) { archive(capture, load, silence, inner, intact); }
};

struct RankProfile {
  RankRow row;
  Program program;
  uint64_t role = 0;   // equal for ranks that should do the same work; see roles.h
  size_t replica = 0;  // equal for ranks that move in step; see roles.h
  bool whole = true;
  bool on_device = false;
  bool traceable = false;        // nearly all of its calls are matched, so blame sees whom it holds up
  Nanos bubble{};                // the waiting that it was charged, and then forgiven as the pipeline's
  std::vector<StepRow> steps;    // in order of time, on the common clock
  std::vector<StepFacts> facts;  // one for each step
  std::vector<timeline::KernelKind> kernels;

  [[nodiscard]] Nanos kernel_time() const {
    Nanos total{};
    for (const timeline::KernelKind& kind : kernels) total += kind.total;
    return total;
  }
  [[nodiscard]] const StepFacts& facts_of(const StepRow& step) const { return facts[&step - steps.data()]; }
  void serialize(auto& archive) {
    archive(row, program, role, replica, whole, on_device, traceable, bubble, steps, facts, kernels);
  }
};

RankProfile profile_rank(const timeline::Timeline& timeline, std::span<const align::CallTiming> timings,
                         const Accounts& accounts, const align::Clocks& clocks);

}  // namespace lockstep::diagnose
