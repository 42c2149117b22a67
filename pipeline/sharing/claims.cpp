#include "pipeline/sharing/claims.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/algorithms.h"
#include "stages/metrics/registry.h"

namespace lockstep::pipeline {
namespace {

constexpr double kRounding = 1e-9;

Claims member(const Claims& object, const std::string& key) {
  return object.is_object() && object.contains(key) ? object[key] : Claims();
}

// Findings of equal cost have no order.
std::vector<std::string> findings_of(const Claims& claims) {
  std::vector<std::string> findings = project(member(claims, "findings"), [](const Claims& finding) {
    return Claims::array({member(finding, "kind"), member(finding, "cause"), member(finding, "ranks")})
        .dump();
  });
  std::ranges::sort(findings);
  return findings;
}

}  // namespace

Claims claims_of(const RunResult& run) {
  Claims metrics = Claims::object();
  for (const MetricValue& metric : run.metrics) {
    metrics[metric.name] = {{"value", metric.value ? Claims(*metric.value) : Claims()},
                            {"unit", metric.unit},
                            {"version", metric.version}};
  }
  const auto finding = [](const Finding& one) {
    return Claims{{"kind", name_of(one.kind)},
                  {"cause", name_of(one.cause)},
                  {"ranks", project(one.ranks.to_vector(), &TraceRank::value)}};
  };
  return {{"status", name_of(run.status)},
          {"verdict", name_of(run.verdict)},
          {"ranks_read", run.ranks_read},
          {"world_size", run.world_size},
          {"metrics", metrics},
          {"findings", project(run.findings, finding)}};
}

bool is_same_value(const Claims& claimed, const Claims& found) {
  if (!claimed.is_number() || !found.is_number()) return claimed == found;
  return std::abs(claimed.get<double>() - found.get<double>()) <= kRounding * std::abs(found.get<double>());
}

std::vector<std::string> broken_claims(const Claims& claimed, const Claims& found) {
  std::vector<std::string> broken;
  const auto hold = [&broken](const std::string& what, const Claims& said, const Claims& is,
                              std::string_view note = {}) {
    if (!is_same_value(said, is))
      broken.push_back(fmt::format("{} is {}, not {}{}", what, is.dump(), said.dump(), note));
  };
  for (const char* key : {"status", "verdict", "ranks_read", "world_size"})
    hold(key, member(claimed, key), member(found, key));

  const Claims metrics = member(claimed, "metrics");
  const Claims found_metrics = member(found, "metrics");
  for (const auto& [name, said] : metrics.items()) {
    const Claims is = member(found_metrics, name);
    hold("the unit of " + name, member(said, "unit"), member(is, "unit"));
    const Claims version = member(said, "version");
    hold(name, member(said, "value"), member(is, "value"),
         version == member(is, "version")
             ? ""
             : fmt::format(" (the claim is of its version {}, and this release has {})", version.dump(),
                           member(is, "version").dump()));
  }
  if (findings_of(claimed) != findings_of(found)) {
    broken.push_back(fmt::format("the findings are [{}], not [{}]", fmt::join(findings_of(found), ", "),
                                 fmt::join(findings_of(claimed), ", ")));
  }
  return broken;
}

void require_same_results(const RunResult& original, const RunResult& concealed) {
  Claims claims = claims_of(original);
  for (const MetricValue& metric : original.metrics) {
    if (!metrics::is_built_in(metric.name)) claims["metrics"].erase(metric.name);
  }
  const std::vector<std::string> broken = broken_claims(claims, claims_of(concealed));
  if (broken.empty()) return;
  throw Error(fmt::format(
      "nothing was published, because anonymizing changes the results of a run: {}. If the policy "
      "file drops what those need, keep it. Otherwise please report this.",
      fmt::join(broken, "; ")));
}

}  // namespace lockstep::pipeline
