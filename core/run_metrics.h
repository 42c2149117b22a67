#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "core/results.h"

namespace lockstep {

// Null if the run lacks the metric, as one does that an earlier release stored.
inline const MetricValue* metric_named(const RunResult& run, std::string_view name) {
  const auto found = std::ranges::find(run.metrics, name, &MetricValue::name);
  return found == run.metrics.end() ? nullptr : &*found;
}

// Nothing if the run lacks the metric, or has no value for it.
inline std::optional<double> metric_value(const RunResult& run, std::string_view name) {
  const MetricValue* metric = metric_named(run, name);
  return metric == nullptr ? std::nullopt : metric->value;
}

}  // namespace lockstep
