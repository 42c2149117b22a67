#include "tuning/search/breakdown.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace lockstep::search {

using Json = nlohmann::ordered_json;

// Results hold the exposed time of each step and the transfer time of each dimension, but not how much of
// each dimension was hidden. So the first is shared out in proportion to the second.
std::optional<Breakdown> breakdown_of(const RunResult& run) {
  StepRow sum;
  for (const StepRow& step : run.steps) {
    sum.duration += step.duration;
    sum.compute += step.compute;
    sum.idle += step.idle + step.loading;
    sum.wait += step.wait;
    sum.transfer += step.transfer + step.other_communication;
  }
  if (sum.duration <= 0ns) return std::nullopt;

  const Coverage& waits = run.coverage;
  const double in_bubbles =
      waits.exposed_wait > 0ns ? std::clamp(ratio(waits.pipeline_wait, waits.exposed_wait), 0.0, 1.0) : 0;
  Breakdown breakdown{.compute = ratio(sum.compute, sum.duration),
                      .bubble = in_bubbles * ratio(sum.wait, sum.duration),
                      .idle = ratio(sum.idle, sum.duration)};
  const double exposed = ratio(sum.wait + sum.transfer, sum.duration) - breakdown.bubble;
  if (exposed <= 0) return breakdown;

  Nanos transfers{};
  for (const TrafficRow& row : run.traffic.calls) transfers += row.time;
  for (const TrafficRow& row : run.traffic.calls) {
    if (row.time > 0ns)
      breakdown.exposed_communication[row.dimension] += exposed * ratio(row.time, transfers);
  }
  if (transfers == 0ns) breakdown.exposed_communication[Dimension::kUnknown] = exposed;
  return breakdown;
}

Json json_of(const Breakdown& breakdown) {
  Json exposed = Json::object();
  for (const auto& [dimension, share] : breakdown.exposed_communication) exposed[name_of(dimension)] = share;
  return {{"compute", breakdown.compute},
          {"exposed_communication", exposed},
          {"bubble", breakdown.bubble},
          {"idle", breakdown.idle}};
}

Breakdown breakdown_from(const Json& json) {
  Breakdown breakdown{json.at("compute"), {}, json.at("bubble"), json.at("idle")};
  for (const auto& [name, share] : json.at("exposed_communication").items())
    breakdown.exposed_communication[from_name<Dimension>(name).value_or(Dimension::kUnknown)] = share;
  return breakdown;
}

}  // namespace lockstep::search
