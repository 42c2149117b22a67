#include "tuning/search/policies/model/points.h"

#include <cmath>

#include "core/algorithms.h"

namespace lockstep::search {
namespace {

// Beyond this, choices share axes.
constexpr size_t kMostAxesOfKey = 64;

std::vector<double> coordinates_of(const std::vector<Value>& numbers) {
  std::vector<double> line = project(numbers, [](const Value& one) { return number_of(one).value_or(0); });
  if (std::ranges::min(line) > 0) line = project(line, [](double one) { return std::log(one); });
  const auto [least, most] = std::ranges::minmax(line);
  for (double& one : line) {
    one = (2 * (one - least) / (most - least)) - 1;
    if (!std::isfinite(one)) one = 0;
  }
  return line;
}

}  // namespace

Points::Points(const std::vector<Config>& configs, const Space& space) {
  for (const Parameter& parameter : space.parameters) {
    const size_t key = keys();
    const size_t count = parameter.choices.size();
    std::vector<Place>& places = choices_.emplace_back();
    if (number_of(parameter.choices.front())) {
      for (const double coordinate : coordinates_of(parameter.choices))
        places.push_back({axes(), coordinate});
      key_of_axis_.push_back(key);
    } else {
      for (size_t choice = 0; choice < count; ++choice)
        places.push_back({axes() + (choice % kMostAxesOfKey), 1});
      key_of_axis_.resize(axes() + std::min(count, kMostAxesOfKey), key);
    }
  }
  for (const Config& config : configs) {
    for (size_t key = 0; key < keys(); ++key) places_.push_back(choices_[key][config[key]]);
  }
}

double Points::Place::distance_to(const Place& other) const {
  return axis == other.axis ? std::abs(coordinate - other.coordinate) / 2 : 1;
}

double Points::along(size_t point, const double* slopes) const {
  double sum = 0;
  for (size_t key = 0; key < keys(); ++key)
    sum += slopes[place(point, key).axis] * place(point, key).coordinate;
  return sum;
}

double Points::covariance(size_t a, size_t b, const std::vector<double>& effects) const {
  double apart = 0;
  double total = 0;
  double gap = 0;
  for (size_t key = 0; key < keys(); ++key) {
    const Place& x = place(a, key);
    const Place& y = place(b, key);
    const double variance = effects[key] * effects[key];
    const double trend = x.axis == y.axis ? x.coordinate * y.coordinate : 0;
    apart += variance * (trend + 1 - x.distance_to(y)) / 2;
    total += variance;
    gap += variance * x.distance_to(y);
  }
  constexpr double kShareTogether = 0.3;
  constexpr double kDecay = 3;
  return apart + (kShareTogether * total * std::exp(-kDecay * gap / total));
}

double Points::distance(size_t a, size_t b) const {
  double sum = 0;
  for (size_t key = 0; key < keys(); ++key) sum += place(a, key).distance_to(place(b, key));
  return sum;
}

}  // namespace lockstep::search
