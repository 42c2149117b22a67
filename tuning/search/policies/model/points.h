#pragma once

#include "tuning/search/space.h"

namespace lockstep::search {

// Configurations as points, numbered in the order given. A key with numbers is one axis, from -1 to 1, and
// logarithmic if they are all positive. A key with text has an axis for each choice.
class Points {
 public:
  Points(const std::vector<Config>& configs, const Space& space);

  [[nodiscard]] size_t keys() const { return choices_.size(); }
  [[nodiscard]] size_t axes() const { return key_of_axis_.size(); }
  [[nodiscard]] size_t key_of(size_t axis) const { return key_of_axis_[axis]; }

  // The sum of a point's coordinates, each times its axis's slope.
  [[nodiscard]] double along(size_t point, const double* slopes) const;

  // The covariance of a function that is the sum of a trend and a rough curve in each key, and of what the
  // keys do together. `effects` is about how much each key changes it.
  [[nodiscard]] double covariance(size_t a, size_t b, const std::vector<double>& effects) const;

  // Summed over the keys, each of which adds from 0 to 1.
  [[nodiscard]] double distance(size_t a, size_t b) const;

 private:
  // A point is 0 on all other axes of the same key.
  struct Place {
    size_t axis = 0;
    double coordinate = 0;

    [[nodiscard]] double distance_to(const Place& other) const;
  };

  [[nodiscard]] const Place& place(size_t point, size_t key) const { return places_[(point * keys()) + key]; }

  std::vector<std::vector<Place>> choices_;
  std::vector<size_t> key_of_axis_;
  std::vector<Place> places_;
};

}  // namespace lockstep::search
