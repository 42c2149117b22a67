#include "stages/metrics/metric.h"

namespace lockstep::metrics {

Partial add_partials(const Partial& a, const Partial& b) {
  return {.sum = a.sum + b.sum, .ranks = a.ranks + b.ranks, .reason = a.reason.empty() ? b.reason : a.reason};
}

double mean_of_ranks(const Partial& partial) { return partial.sum / partial.ranks; }

}  // namespace lockstep::metrics
