// How near the tuner comes to the optimum of a noisy, made-up model of NCCL's six settings.

#include <algorithm>
#include <cstdio>
#include <string>

#include "tests/probes/six_settings.h"

namespace lockstep::probes::tuner {
namespace {

constexpr double kGoal = 0.03;

struct Column {
  std::vector<double> values;
  double at(double fraction) {
    std::ranges::sort(values);
    return values[static_cast<size_t>(fraction * static_cast<double>(values.size() - 1))];
  }
};

void print_row(double noise, uint64_t first_seed, uint64_t jobs) {
  const auto settings = static_cast<double>(SixSettings::all_settings().size());
  Column by_default, excess, tried, calls;
  int behind_default = 0;
  for (uint64_t seed = first_seed; seed < first_seed + jobs; ++seed) {
    SixSettings model(seed, noise);
    Tuner tuner(SixSettings::space());
    model.settle(tuner);
    const double best = model.best_seconds();
    const double chosen = model.true_seconds(tuner.record().choice);
    by_default.values.push_back(100 * (model.true_seconds({}) / best - 1));
    excess.values.push_back(100 * (chosen / best - 1));
    tried.values.push_back(100 * static_cast<double>(tuner.record().settings_tried) / settings);
    calls.values.push_back(static_cast<double>(tuner.record().calls_spent));
    behind_default += chosen > model.true_seconds({}) ? 1 : 0;
  }
  const auto within =
      std::ranges::count_if(excess.values, [](double percent) { return percent <= 100 * kGoal; });
  std::printf("| %.0f%% | %.0f%% | %.1f%%, %.1f%%, %.1f%% | %td/%zu | %d | %.2f%%, %.2f%% | %.0f |\n",
              100 * noise, by_default.at(0.5), excess.at(0.5), excess.at(0.95), excess.at(1), within,
              excess.values.size(), behind_default, tried.at(0.5), tried.at(1), calls.at(0.5));
}

}  // namespace
}  // namespace lockstep::probes::tuner

// Takes the first seed.
int main(int argc, char** argv) {
  const uint64_t first_seed = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 0;
  std::puts(
      "| Noise of a call | Default over optimum | Choice over optimum: median, 95th percentile, worst | "
      "Within 3% | Behind the default | Space tried: median, most | Calls spent |\n"
      "|---|---|---|---|---|---|---|");
  for (const double noise : {0.02, 0.05, 0.1}) lockstep::probes::tuner::print_row(noise, first_seed, 200);
}
