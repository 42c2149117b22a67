// A step is a sum of parts, and each part is close to a product of powers of the settings. So each has a
// Gaussian process of its own, on its logarithm and around its scaling law, and one trial with a breakdown
// teaches all of them. A last process learns what their sum gets wrong, which without breakdowns is all that
// can be learnt.
#include <cmath>

#include "core/algorithms.h"
#include "core/statistics.h"
#include "tuning/search/policies/model/evidence.h"

namespace lockstep::search {
namespace {

using Sample = GaussianProcess::Sample;

// Standard deviations of logarithms, so roughly shares.
constexpr double kLeastNoise = 0.015;
constexpr double kEffectOnRemainder = 0.01;
// Smaller parts of a step count as this, since their logarithms swing widely and mean nothing.
constexpr double kLeastShare = 0.004;

// Positive scores are taken as times or as rates. Others are only shifted and scaled.
std::vector<Sample> log_costs(const Evidence& evidence) {
  std::vector<Sample> costs;
  for (size_t i = 0; i < evidence.trials.size(); ++i) {
    const Observation& trial = *evidence.trials[i];
    if (trial.score && std::isfinite(*trial.score))
      costs.push_back({i, *trial.score, trial.noise.value_or(0)});
  }
  if (costs.empty()) return costs;
  const std::vector<double> scores = project(costs, &Sample::value);
  const auto [least, most] = std::ranges::minmax(scores);
  const double middle = median(scores);
  const double spread = most > least ? most - least : 1;
  for (Sample& cost : costs) {
    cost.noise = std::fmax(kLeastNoise, std::fmin(1, cost.noise / (least > 0 ? cost.value : spread)));
    cost.value = least > 0 ? std::log(cost.value) : (cost.value - middle) / spread;
    if (evidence.better == Better::kHigher) cost.value = -cost.value;
  }
  return costs;
}

Part part_of(Dimension dimension) {
  switch (dimension) {
    case Dimension::kTensor: return Part::kTensor;
    case Dimension::kPipeline: return Part::kPipeline;
    case Dimension::kExpert: return Part::kExpert;
    case Dimension::kContext: return Part::kContext;
    default: return Part::kData;
  }
}

Parts shares_of(const Breakdown& breakdown) {
  Parts shares{};
  shares[index_of(Part::kCompute)] = breakdown.compute;
  shares[index_of(Part::kBubble)] = breakdown.bubble;
  shares[index_of(Part::kIdle)] = breakdown.idle;
  for (const auto& [dimension, share] : breakdown.exposed_communication)
    shares[index_of(part_of(dimension))] += share;
  return shares;
}

// How far a key may move a part from its law.
double effect_on(Part part, Role role) {
  const bool is_compute = part == Part::kCompute;
  switch (role) {
    case Role::kUnknown: return is_compute ? 0.08 : 0.4;
    case Role::kOverlap:
    case Role::kBucket:
    case Role::kSharding: return part == Part::kData ? 0.5 : (is_compute ? 0.01 : 0.05);
    default: return is_compute ? 0.05 : 0.3;
  }
}

class CostModel {
 public:
  explicit CostModel(const Evidence& evidence)
      : evidence_(evidence), costs_(log_costs(evidence)), parts_(expected_parts(evidence.layouts)) {
    for (const Sample& cost : costs_) {
      if (const auto& breakdown = evidence.trials[cost.point]->breakdown)
        traced_.emplace_back(cost, shares_of(*breakdown));
    }
    for (size_t part = 0; part < kParts; ++part) {
      effects_[part] = project(evidence.roles, [=](Role role) { return effect_on(Part(part), role); });
      admit_if_seen(part);
    }
    match_units();
  }

  std::vector<Belief> predict() && {
    std::vector<Parts> variances(evidence_.size());
    for (size_t part = 0; part < kParts && !traced_.empty(); ++part) learn(part, variances);

    const std::vector<Parts> shares = project(parts_, [](Parts parts) {
      const double whole = sum(parts);
      for (double& part : parts) part /= whole;
      return parts;
    });
    const GaussianProcess remainder = learn_remainder(shares);
    std::vector<Belief> beliefs;
    for (size_t point = 0; point < evidence_.size(); ++point) {
      Belief& belief = beliefs.emplace_back(remainder.at(point));
      belief.mean += std::log(sum(parts_[point]));
      for (size_t part = 0; part < kParts; ++part)
        belief.variance += shares[point][part] * shares[point][part] * variances[point][part];
    }
    return beliefs;
  }

 private:
  static double sum(const Parts& parts) { return std::accumulate(parts.begin(), parts.end(), 0.0); }

  // A part that a trace shows where the laws allow none is driven by keys that we do not know.
  void admit_if_seen(size_t part) {
    constexpr double kNoticeable = 0.02;
    const bool is_unexpected = std::ranges::any_of(traced_, [&](const auto& trace) {
      return trace.second[part] > kNoticeable && parts_[trace.first.point][part] == 0;
    });
    if (!is_unexpected) return;
    for (Parts& parts : parts_) parts[part] += kNoticeable * parts[index_of(Part::kCompute)];
  }

  // Brings the laws to the unit of the costs: by compute if that is known, since it varies least.
  void match_units() {
    constexpr size_t kCompute = index_of(Part::kCompute);
    std::vector<double> gaps = project(traced_, [this](const auto& trace) {
      const auto& [cost, shares] = trace;
      return cost.value + std::log(std::max(shares[kCompute], kLeastShare) / parts_[cost.point][kCompute]);
    });
    if (gaps.empty())
      gaps = project(costs_,
                     [this](const Sample& cost) { return cost.value - std::log(sum(parts_[cost.point])); });
    if (gaps.empty()) return;
    const double gap = median(std::move(gaps));
    for (Sample& cost : costs_) cost.value -= gap;
    for (auto& trace : traced_) trace.first.value -= gap;
  }

  [[nodiscard]] double covariance(size_t part, size_t a, size_t b) const {
    const double level = Part(part) == Part::kCompute ? 0.1 : 1;
    return level + evidence_.points.covariance(a, b, effects_[part]);
  }

  void learn(size_t part, std::vector<Parts>& variances) {
    std::vector<Sample> samples;
    for (const auto& [cost, shares] : traced_) {
      const double expected = parts_[cost.point][part];
      if (expected == 0) continue;
      const double share = std::max(shares[part], kLeastShare);
      samples.push_back(
          {cost.point, cost.value + std::log(share / expected), cost.noise + (kLeastShare / share / 2)});
    }
    const GaussianProcess process([&](size_t a, size_t b) { return covariance(part, a, b); },
                                  std::move(samples));
    for (size_t point = 0; point < evidence_.size(); ++point) {
      if (parts_[point][part] == 0) continue;
      constexpr double kFarthest = 100;  // keeps the exponential finite
      const Belief belief = process.at(point);
      parts_[point][part] *= std::exp(std::clamp(belief.mean, -kFarthest, kFarthest));
      variances[point][part] = belief.variance;
    }
  }

  // If no part has been seen alone, then each is as uncertain as it was, and weighs in by its share.
  [[nodiscard]] GaussianProcess learn_remainder(const std::vector<Parts>& shares) const {
    const bool is_all_traced = !traced_.empty() && traced_.size() == costs_.size();
    const std::vector<double> effects(evidence_.roles.size(), kEffectOnRemainder);
    const auto of_whole = [this, &shares, effects, is_all_traced](size_t a, size_t b) {
      double total = evidence_.points.covariance(a, b, effects);
      for (size_t part = 0; part < kParts && !is_all_traced; ++part) {
        if (const double weight = shares[a][part] * shares[b][part]; weight > 0)
          total += weight * covariance(part, a, b);
      }
      return total;
    };
    std::vector<Sample> misses = costs_;
    for (Sample& miss : misses) miss.value -= std::log(sum(parts_[miss.point]));
    return {of_whole, std::move(misses)};
  }

  const Evidence& evidence_;
  std::vector<Sample> costs_;
  std::vector<std::pair<Sample, Parts>> traced_;  // the costs that have a breakdown, with its shares
  std::vector<Parts> parts_;                      // of each point: by the laws at first, and then as learnt
  std::array<std::vector<double>, kParts> effects_;
};

}  // namespace

std::vector<Belief> predict_costs(const Evidence& evidence) { return CostModel(evidence).predict(); }

}  // namespace lockstep::search
