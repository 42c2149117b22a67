#include "tuning/search/policy.h"

#include <algorithm>
#include <cmath>

#include "tuning/search/policies/policies.h"

namespace lockstep::search {
namespace {

class BuiltIn final : public Policy {
 public:
  explicit BuiltIn(PolicyKind kind) : kind_(kind) {}

  std::optional<Config> propose(const Situation& situation) override {
    const Candidates candidates(situation);
    if (!candidates.first_open()) return std::nullopt;
    switch (kind_) {
      case PolicyKind::kGrid: return candidates.first_open();
      case PolicyKind::kRandom: return candidates.draw(1).front();
      case PolicyKind::kCoordinate: return descend(situation, candidates);
      case PolicyKind::kModel: return choose_by_model(situation, candidates);
    }
    return std::nullopt;
  }

 private:
  PolicyKind kind_;
};

}  // namespace

std::vector<const Observation*> ranked_successes(const Situation& situation) {
  std::vector<const Observation*> successes;
  for (const Observation& observation : situation.tried) {
    if (observation.score && std::isfinite(*observation.score)) successes.push_back(&observation);
  }
  std::ranges::stable_sort(successes, [&](const Observation* a, const Observation* b) {
    return situation.better == Better::kLower ? a->score < b->score : a->score > b->score;
  });
  return successes;
}

std::unique_ptr<Policy> make_policy(PolicyKind kind) { return std::make_unique<BuiltIn>(kind); }

}  // namespace lockstep::search
