#include "probes/tuner/duel.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lockstep::probes::tuner {
namespace {

struct Rules {
  size_t fewest_to_lose;
  size_t fewest_to_win;
  size_t most_pairs;
  double sigmas;
  double least_gain;
};
// By Care. A wrong step of the descent costs little, and is put right by a later one.
constexpr std::array<Rules, 3> kRules{
    {{3, 6, 12, 1.5, 0.03}, {6, 12, 96, 1.5, 0.004}, {12, 24, 192, 3, 0.02}}};

struct Estimate {
  double mean = 0;
  double error = 0;
};

// The mean without the fifth at either end, and its standard error by Tukey and McLaughlin. Transfers have
// long tails, and a setting's first call sets up its connections.
Estimate trimmed_mean(std::vector<double> values) {
  std::ranges::sort(values);
  const size_t cut = (values.size() + 2) / 5;
  const auto kept = std::span(values).subspan(cut, values.size() - (2 * cut));
  const auto mean_of = [](std::span<const double> some) {
    return std::reduce(some.begin(), some.end()) / static_cast<double>(some.size());
  };
  if (kept.size() < 2) return {kept.front(), (values.back() - values.front()) / 4};

  for (double& value : values) value = std::clamp(value, kept.front(), kept.back());
  const double centre = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  const auto count = static_cast<double>(kept.size());
  // The last factor stands in for Student's t, which few calls need.
  return {mean_of(kept), std::sqrt(squares / (count * (count - 1))) * (1 + (1.5 / (count - 1)))};
}

std::vector<Timing> usable_by_size(std::span<const Timing> timings) {
  std::vector<Timing> sorted;
  std::ranges::copy_if(timings, std::back_inserter(sorted), [](const Timing& timing) {
    return timing.seconds > 0 && std::isfinite(timing.seconds);
  });
  std::ranges::stable_sort(sorted, {}, &Timing::bytes);
  return sorted;
}

}  // namespace

double median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

uint32_t Duel::pairs_wanted() const {
  return static_cast<uint32_t>(kRules[static_cast<size_t>(pairing_.care)].fewest_to_lose);
}

void Duel::add(std::span<const Timing> holder, std::span<const Timing> challenger) {
  // Sizes differ within a class, so like is paired with like.
  const std::vector<Timing> held = usable_by_size(holder);
  const std::vector<Timing> tried = usable_by_size(challenger);
  for (size_t i = 0; i < std::min(held.size(), tried.size()); ++i) {
    log_ratios_.push_back(std::log(tried[i].seconds / held[i].seconds));
    holder_seconds_.push_back(held[i].seconds);
  }
}

std::optional<Outcome> Duel::outcome() const {
  const Rules& rules = kRules[static_cast<size_t>(pairing_.care)];
  const size_t pairs = log_ratios_.size();
  if (pairs < rules.fewest_to_lose) return std::nullopt;
  const auto [mean, error] = trimmed_mean(log_ratios_);
  const double margin = rules.sigmas * error;
  const bool wins = pairs >= rules.fewest_to_win && mean < -std::max(margin, rules.least_gain);
  const bool cannot_win = mean - margin > (pairs < rules.fewest_to_win ? 0 : -rules.least_gain);
  if (!wins && !cannot_win && pairs < rules.most_pairs) return std::nullopt;
  return Outcome{wins, mean, error, median(holder_seconds_)};
}

}  // namespace lockstep::probes::tuner
