#include <cmath>
#include <numbers>

#include "core/algorithms.h"
#include "core/hash.h"
#include "core/statistics.h"
#include "tuning/search/policies/model/evidence.h"
#include "tuning/search/policies/policies.h"

namespace lockstep::search {
namespace {

// These bound the time of a proposal.
constexpr size_t kMostDrawn = 1500;
constexpr size_t kMostTrials = 100;
constexpr size_t kLeaders = 3;

// The best half, and then the latest.
std::vector<const Observation*> trials_to_learn_from(const Situation& situation) {
  std::vector<const Observation*> trials = ranked_successes(situation);
  trials.resize(std::min(trials.size(), kMostTrials / 2));
  for (auto one = situation.tried.rbegin(); one != situation.tried.rend() && trials.size() < kMostTrials;
       ++one) {
    if (std::ranges::count(trials, &*one) == 0) trials.push_back(&*one);
  }
  return trials;
}

// All that are open or, in a large space, a sample and the neighbours of the best trials.
std::vector<Config> shortlist(const Situation& situation, const Candidates& candidates) {
  std::vector<Config> open = candidates.draw(kMostDrawn);
  if (open.size() < kMostDrawn) return open;
  const std::vector<const Observation*> ranked = ranked_successes(situation);
  for (const Observation* leader : std::span(ranked).first(std::min(ranked.size(), kLeaders))) {
    for (size_t key = 0; key < leader->config.size() && open.size() < 2 * kMostDrawn; ++key)
      append(open, candidates.moves(leader->config, key));
  }
  return open;
}

// Logistic in its tail, where a normal belief would rule out all that the model has got wrong.
double expected_gain(const Belief& belief, double to_beat) {
  const double width = std::sqrt((3 * belief.variance) + 1e-6) / std::numbers::pi;
  const double lead = (to_beat - belief.mean) / width;
  return width * (std::max(lead, 0.0) + std::log1p(std::exp(-std::abs(lead))));
}

// The cost of the best trial, rid of its noise. Before there is one, that of a poor configuration.
double cost_to_beat(const Evidence& evidence, const std::vector<Belief>& costs) {
  std::vector<double> seen;
  for (size_t i = 0; i < evidence.trials.size(); ++i) {
    if (evidence.trials[i]->score) seen.push_back(costs[i].mean);
  }
  return seen.empty() ? median(project(costs, &Belief::mean)) : std::ranges::min(seen);
}

// The power to which the chance of success is raised. It grows with the share of trials that have failed.
double caution(const Situation& situation) {
  const auto failed =
      std::ranges::count_if(situation.tried, [](const Observation& one) { return !one.score; });
  return 1.5 + (12 * static_cast<double>(failed) / static_cast<double>(situation.tried.size() + 4));
}

}  // namespace

Config choose_by_model(const Situation& situation, const Candidates& candidates) {
  const std::vector<const Observation*> trials = trials_to_learn_from(situation);
  std::vector<Config> configs = project(trials, &Observation::config);
  configs.insert(configs.end(), situation.running.begin(), situation.running.end());
  const size_t first_open = configs.size();
  append(configs, shortlist(situation, candidates));
  if (configs.size() == first_open + 1) return configs.back();

  const Evidence evidence{.trials = trials,
                          .better = situation.better,
                          .roles = project(situation.space.parameters, role_of),
                          .layouts = layouts_of(configs, situation.space),
                          .points = Points(configs, situation.space)};
  const std::vector<Belief> costs = predict_costs(evidence);
  const std::vector<double> chances = predict_success(evidence, hash_combine(situation.seed, first_open));
  const double to_beat = cost_to_beat(evidence, costs);
  const double power = caution(situation);

  std::vector<double> worth;
  for (size_t point = first_open; point < configs.size(); ++point) {
    worth.push_back(expected_gain(costs[point], to_beat) * std::pow(chances[point], power));
    // A running trial will soon tell about all that is near it.
    for (size_t running = trials.size(); running < first_open; ++running)
      worth.back() *= 1 - std::exp(-evidence.points.distance(point, running));
  }
  return configs[first_open + (std::ranges::max_element(worth) - worth.begin())];
}

}  // namespace lockstep::search
