#pragma once

#include <nlohmann/json_fwd.hpp>

#include <map>
#include <optional>

#include "core/results.h"

namespace lockstep::search {

// Where a step's time went, as shares of it.
struct Breakdown {
  double compute = 0;
  std::map<Dimension, double> exposed_communication;
  double bubble = 0;
  double idle = 0;
};

// Nothing if the run has no steps.
std::optional<Breakdown> breakdown_of(const RunResult& run);

// As the history holds it, and as an agent is told it.
nlohmann::ordered_json json_of(const Breakdown& breakdown);
Breakdown breakdown_from(const nlohmann::ordered_json& json);

}  // namespace lockstep::search
