#include "tuning/search/policies/model/gaussian_process.h"

#include <cmath>

#include "core/algorithms.h"

namespace lockstep::search {
namespace {

// How many samples the prior's own size counts for.
constexpr double kPriorSamples = 4;

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

GaussianProcess::GaussianProcess(Covariance covariance, std::vector<Sample> samples)
    : covariance_(std::move(covariance)), samples_(std::move(samples)) {
  for (const Sample& sample : samples_) {
    std::vector<double> row = project(std::span(samples_).first(factor_.size()), [&](const Sample& earlier) {
      return covariance_(sample.point, earlier.point);
    });
    whiten(row);
    const double unexplained = std::max(covariance_(sample.point, sample.point) - dot(row, row), 0.0);
    row.push_back(std::sqrt(unexplained + (sample.noise * sample.noise)));
    factor_.push_back(std::move(row));
  }
  whitened_ = project(samples_, &Sample::value);
  whiten(whitened_);
  scale_ =
      (kPriorSamples + dot(whitened_, whitened_)) / (kPriorSamples + static_cast<double>(samples_.size()));
}

void GaussianProcess::whiten(std::vector<double>& values) const {
  for (size_t i = 0; i < values.size(); ++i) {
    const std::vector<double>& row = factor_[i];
    values[i] =
        (values[i] - std::inner_product(row.begin(), row.end() - 1, values.begin(), 0.0)) / row.back();
  }
}

Belief GaussianProcess::at(size_t point) const {
  std::vector<double> links =
      project(samples_, [&](const Sample& sample) { return covariance_(point, sample.point); });
  whiten(links);
  return {.mean = dot(links, whitened_),
          .variance = scale_ * std::max(covariance_(point, point) - dot(links, links), 0.0)};
}

}  // namespace lockstep::search
