#pragma once

#include <map>

#include "stages/diagnose/peers.h"

// A pipeline stage that runs on one rank, or on one host, has no peer that is free of its faults. Stages
// differ in what they compute, but none should keep its device waiting, so its stalls are held against the
// others'.
namespace lockstep::diagnose {

class LoneStages {
 public:
  explicit LoneStages(const Survey& survey);

  [[nodiscard]] bool contains(const RankProfile& rank) const;

  // Lowers the yardsticks of a lone stage in the steps in which it stalls far longer than the others. A
  // single rank, which has no yardsticks, gets them for all steps.
  void hold_against_others(Peers stage) const;

 private:
  struct Times {
    double loading_ns = 0;
    double idle_ns = 0;
    double work_ns = 0;
  };

  // The median of the other stages; nothing if there are none.
  [[nodiscard]] std::optional<Times> of_others(StepId step, int32_t stage) const;

  const Survey& survey_;
  std::map<int32_t, bool> is_lone_;
  std::map<StepId, std::map<int32_t, Times>> times_;  // each stage's medians
};

}  // namespace lockstep::diagnose
