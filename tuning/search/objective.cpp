#include "tuning/search/objective.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <set>

#include "core/algorithms.h"
#include "core/error.h"
#include "stages/metrics/registry.h"

namespace lockstep::search {

std::span<const MetricInfo> objective_metrics() {
  static const std::vector<MetricInfo> all = [] {
    std::vector<MetricInfo> infos = project(metrics::registry(), &metrics::Metric::info);
    infos.push_back({.name = std::string(kTokenRate), .unit = "tokens/s", .better = Better::kHigher});
    infos.push_back({.name = std::string(kGpuStepScore), .better = Better::kHigher});
    return infos;
  }();
  return all;
}

const MetricInfo& metric_info(std::string_view name) {
  const auto found = std::ranges::find(objective_metrics(), name, &MetricInfo::name);
  if (found == objective_metrics().end()) throw Error(fmt::format("there is no metric {}", name));
  return *found;
}

std::string Objective::in_words() const {
  const auto words = [](const Term& term) {
    return term.weight == 1 ? term.metric : fmt::format("{} * {}", term.weight, term.metric);
  };
  return fmt::format("{} {}", better == Better::kLower ? "minimize" : "maximize",
                     fmt::join(project(terms, words), " + "));
}

std::string Objective::unit() const {
  return terms.size() == 1 && terms.front().weight == 1 ? metric_info(terms.front().metric).unit : "";
}

std::vector<std::string> Objective::doubts() const {
  std::vector<std::string> doubts;
  std::set<std::string> units;
  for (const Term& term : terms) {
    if (term.weight == 0) continue;
    const MetricInfo& info = metric_info(term.metric);
    units.insert(info.unit.empty() ? "no unit" : info.unit);
    if ((info.better == better) == (term.weight > 0)) continue;
    doubts.push_back(
        fmt::format("{} is better when it is {}, and the objective rewards the opposite. Check "
                    "the direction, or give it a weight of the other sign.",
                    info.name, name_of(info.better)));
  }
  if (units.size() > 1) {
    doubts.push_back(
        fmt::format("the objective adds metrics of different units ({}), so the one with the "
                    "largest numbers decides. Let the weights convert them.",
                    fmt::join(units, ", ")));
  }
  return doubts;
}

Json json_of(const Objective& objective) {
  const auto term = [](const Term& one) { return Json{{"name", one.metric}, {"weight", one.weight}}; };
  const Baseline& baseline = objective.baseline;
  return {{"better", name_of(objective.better)},
          {"metrics", project(objective.terms, term)},
          {"baseline", {{"w", baseline.weight}, {"G0", baseline.devices}, {"T0", baseline.step_seconds}}},
          {"min_ranks", objective.min_ranks}};
}

Objective objective_from(const Json& json) {
  const auto term = [](const Json& one) { return Term{one.at("name"), one.at("weight")}; };
  const Json& baseline = json.at("baseline");
  return {json.at("better") == "higher" ? Better::kHigher : Better::kLower, project(json.at("metrics"), term),
          Baseline{baseline.at("w"), baseline.at("G0"), baseline.at("T0")}, json.at("min_ranks")};
}

}  // namespace lockstep::search
