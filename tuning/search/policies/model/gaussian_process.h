#pragma once

#include <functional>
#include <vector>

namespace lockstep::search {

struct Belief {
  double mean = 0;
  double variance = 0;
};

// Regression over numbered points, with a prior mean of 0. The covariance gives only the shape of the prior:
// its size follows the data, so a process that has been surprised grows less sure everywhere.
class GaussianProcess {
 public:
  using Covariance = std::function<double(size_t, size_t)>;
  struct Sample {
    size_t point = 0;
    double value = 0;
    double noise = 0;  // a standard deviation, above 0
  };

  GaussianProcess(Covariance covariance, std::vector<Sample> samples);

  [[nodiscard]] Belief at(size_t point) const;

 private:
  // Solves factor_ * x = values in place, for as many rows as there are values.
  void whiten(std::vector<double>& values) const;

  Covariance covariance_;
  std::vector<Sample> samples_;
  std::vector<std::vector<double>> factor_;  // the rows of the samples' Cholesky factor
  std::vector<double> whitened_;             // of the samples' values
  double scale_ = 1;
};

}  // namespace lockstep::search
