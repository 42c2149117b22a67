#pragma once

#include "tuning/search/policies/model/gaussian_process.h"
#include "tuning/search/policies/model/layout.h"
#include "tuning/search/policies/model/points.h"
#include "tuning/search/policy.h"

// The two things that the default policy learns from its trials.
namespace lockstep::search {

// The configurations under study. The first are those of `trials`, in order.
struct Evidence {
  std::vector<const Observation*> trials;
  Better better = Better::kLower;
  std::vector<Role> roles;  // of each key
  std::vector<Layout> layouts;
  Points points;

  [[nodiscard]] size_t size() const { return layouts.size(); }
};

// For each configuration, the logarithm of its cost if it runs. Less is better, whatever the objective.
std::vector<Belief> predict_costs(const Evidence& evidence);

// For each configuration, the chance that it runs to a score.
std::vector<double> predict_success(const Evidence& evidence, uint64_t seed);

}  // namespace lockstep::search
