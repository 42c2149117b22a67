// A trial fails in one of two ways. It runs out of memory if weights and activations together pass a limit.
// Each of the two follows its law, times an unknown factor that is monotone in every setting, and we draw
// those factors from what the trials so far allow. Other failures follow no law, and are expected near where
// they have been seen.
#include <cmath>
#include <numbers>

#include "core/algorithms.h"
#include "core/hash.h"
#include "core/statistics.h"
#include "tuning/search/policies/model/evidence.h"

namespace lockstep::search {
namespace {

// The standard library's distributions differ between its makers.
class Random {
 public:
  explicit Random(uint64_t seed) : seed_(seed) {}

  // In (0, 1].
  double uniform() { return static_cast<double>((hash_combine(seed_, draws_++) >> 11) + 1) * 0x1p-53; }
  double angle() { return 2 * std::numbers::pi * uniform(); }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(angle());
  }

 private:
  uint64_t seed_;
  uint64_t draws_ = 0;
};

std::vector<double> over_median(std::vector<double> values) {
  const double middle = median(values);
  for (double& value : values) value /= middle;
  return values;
}

class MemoryModel {
 public:
  // For weights and then for activations: a level, and a slope along each axis. All are of logarithms.
  using Guess = std::vector<double>;

  explicit MemoryModel(const Evidence& evidence)
      : evidence_(evidence),
        laws_{over_median(project(evidence.layouts, &Layout::weight_memory)),
              over_median(project(evidence.layouts, &Layout::activation_memory))} {
    for (size_t term = 0; term < laws_.size(); ++term) {
      deviations_.push_back(1);
      for (size_t axis = 0; axis < evidence.points.axes(); ++axis)
        deviations_.push_back(evidence.roles[evidence.points.key_of(axis)] == Role::kUnknown ? 0.5 : 0.15);
    }
  }

  [[nodiscard]] Guess from_prior(Random& random) const {
    return project(deviations_, [&](double deviation) { return deviation * random.normal(); });
  }

  // One step of elliptical slice sampling (Murray, Adams and MacKay, 2010), which has nothing to tune.
  [[nodiscard]] Guess after(const Guess& guess, Random& random) const {
    constexpr int kMostShrinks = 30;
    const Guess other = from_prior(random);
    const double least = log_likelihood(guess) + std::log(random.uniform());
    double angle = random.angle();
    double low = angle - (2 * std::numbers::pi);
    double high = angle;
    Guess next = guess;
    for (int shrinks = 0; shrinks < kMostShrinks; ++shrinks) {
      const double kept = std::cos(angle);
      const double added = std::sin(angle);
      for (size_t i = 0; i < next.size(); ++i) next[i] = (kept * guess[i]) + (added * other[i]);
      if (log_likelihood(next) >= least) return next;
      (angle < 0 ? low : high) = angle;
      angle = low + ((high - low) * random.uniform());
    }
    return guess;
  }

  // The limit is soft: 10% over it, three in ten still fit.
  [[nodiscard]] double chance_to_fit(const Guess& guess, size_t point) const {
    constexpr double kTypicalShareOfLimit = 0.4;
    double used = 0;
    for (size_t term = 0; term < laws_.size(); ++term) {
      const double* level = &guess[term * guess.size() / laws_.size()];
      used += kTypicalShareOfLimit * laws_[term][point] *
              std::exp(*level + evidence_.points.along(point, level + 1));
    }
    const double cube = used * used * used;
    return 1 / (1 + (cube * cube * cube));
  }

 private:
  // A crash may be a lack of memory that left no sign.
  static double likelihood(Outcome outcome, double fits) {
    constexpr double kFluke = 1e-4;
    constexpr double kOtherCause = 0.2;
    if (outcome == Outcome::kOutOfMemory) return kFluke + 1 - fits;
    if (outcome == Outcome::kCrash) return 1 - ((1 - kOtherCause) * fits);
    return outcome == Outcome::kTimeout ? 1 : kFluke + fits;
  }

  [[nodiscard]] double log_likelihood(const Guess& guess) const {
    double sum = 0;
    for (size_t i = 0; i < evidence_.trials.size(); ++i)
      sum += std::log(likelihood(evidence_.trials[i]->outcome, chance_to_fit(guess, i)));
    return sum;
  }

  const Evidence& evidence_;
  std::array<std::vector<double>, 2> laws_;
  std::vector<double> deviations_;  // of the prior
};

std::vector<double> chances_to_fit(const Evidence& evidence, uint64_t seed) {
  constexpr int kChains = 4;
  constexpr int kGuessesOfChain = 12;
  constexpr int kWarmUpSteps = 40;
  constexpr int kStepsBetweenGuesses = 4;
  const MemoryModel model(evidence);
  Random random(seed);
  std::vector<double> chances(evidence.size());
  for (int chain = 0; chain < kChains; ++chain) {
    MemoryModel::Guess guess = model.from_prior(random);
    for (int kept = 0; kept < kGuessesOfChain; ++kept) {
      for (int step = kept == 0 ? kWarmUpSteps : kStepsBetweenGuesses; step > 0; --step)
        guess = model.after(guess, random);
      for (size_t point = 0; point < chances.size(); ++point)
        chances[point] += model.chance_to_fit(guess, point) / (kChains * kGuessesOfChain);
    }
  }
  return chances;
}

GaussianProcess other_failures(const Evidence& evidence) {
  constexpr double kNoise = 0.2;
  constexpr double kEffect = 0.2;
  std::vector<GaussianProcess::Sample> samples;
  for (size_t i = 0; i < evidence.trials.size(); ++i) {
    const Outcome outcome = evidence.trials[i]->outcome;
    if (outcome != Outcome::kOutOfMemory)
      samples.push_back({i, outcome == Outcome::kSuccess ? 0.0 : 1.0, kNoise});
  }
  if (std::ranges::count(samples, 1.0, &GaussianProcess::Sample::value) == 0) samples.clear();
  return {[&evidence, effects = std::vector(evidence.roles.size(), kEffect)](size_t a, size_t b) {
            return evidence.points.covariance(a, b, effects);
          },
          std::move(samples)};
}

}  // namespace

std::vector<double> predict_success(const Evidence& evidence, uint64_t seed) {
  constexpr double kLeastChance = 0.02;
  std::vector<double> chances = chances_to_fit(evidence, seed);
  const GaussianProcess failures = other_failures(evidence);
  for (size_t point = 0; point < chances.size(); ++point)
    chances[point] *= std::clamp(1 - failures.at(point).mean, kLeastChance, 1.0);
  return chances;
}

}  // namespace lockstep::search
