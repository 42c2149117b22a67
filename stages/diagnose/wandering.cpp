#include "stages/diagnose/wandering.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "core/text.h"
#include "stages/diagnose/wording.h"

namespace lockstep::diagnose {
namespace {

// Every job has some of this, so it has to be large: the share of a step that the worst rank adds.
constexpr double kLeastOverload = 0.1;
constexpr double kLeastOverloadOfExperts = 0.25;  // routing is uneven by design
constexpr double kLeastPause = 0.25;
constexpr double kLeastCost = 0.05;  // of all ranks' traced time

struct Tally {
  std::vector<TraceRank> ranks;
  std::map<StepId, double> worst_ns;
  Nanos lost{};
  size_t steps = 0;  // in all

  [[nodiscard]] Nanos typical() const {
    return round_nanos(median(project(worst_ns, [](const auto& entry) { return entry.second; })));
  }
};

// Nothing unless most steps are struck, and at a cost.
std::optional<Tally> tally(std::span<const Comparison> comparisons, const Survey& survey, const RankSet& slow,
                           auto strikes) {
  Tally found;
  for (const Comparison& rank : comparisons) {
    if (slow.contains(rank.rank->row.rank)) continue;
    found.steps = std::max(found.steps, rank.steps.size());
    bool struck = false;
    for (const StepComparison& step : rank.steps) {
      if (!strikes(step)) continue;
      found.worst_ns[step.own->step] = std::max(found.worst_ns[step.own->step], step.excess_ns());
      struck = true;
    }
    if (!struck) continue;
    found.ranks.push_back(rank.rank->row.rank);
    found.lost += rank.rank->row.blame;
  }
  const bool is_costly = as_double(found.lost) > kLeastCost * static_cast<double>(survey.ranks.size()) *
                                                     as_double(survey.traced_time);
  const bool is_common = found.worst_ns.size() >= kStepsToJudge && 2 * found.worst_ns.size() > found.steps;
  return is_costly && is_common && found.ranks.size() > 1 ? std::optional(std::move(found)) : std::nullopt;
}

Finding report(Finding finding, const Tally& found, std::string_view what) {
  finding.confidence = confidence_from(found.worst_ns.size(), found.steps);
  finding.lost = found.lost;
  finding.summary = fmt::format("in {} of {} steps some rank {} {}, and it is {} in turn; this cost {}",
                                found.worst_ns.size(), found.steps, what, format_duration(found.typical()),
                                counted(std::ssize(found.ranks), "rank"), describe_cost(found.lost));
  finding.evidence = json_line(nlohmann::ordered_json{{"steps", found.steps},
                                                      {"steps_affected", found.worst_ns.size()},
                                                      {"ranks_affected", RankSet(found.ranks).to_string()},
                                                      {"delay_seconds_per_step", seconds(found.typical())}});
  return finding;
}

}  // namespace

std::vector<Finding> find_wandering_delays(std::span<const Comparison> comparisons, const Survey& survey,
                                           const RankSet& slow, const Roster& roster) {
  const double step_ns = as_double(survey.typical_step);
  const bool has_experts = std::ranges::any_of(
      survey.ranks, [](const RankProfile& rank) { return rank.program.uses(Op::kAllToAll); });
  const auto is_overload = [&](const StepComparison& step) {
    return step.is_overloaded() &&
           step.excess_ns() > (has_experts ? kLeastOverloadOfExperts : kLeastOverload) * step_ns;
  };
  // On a device, longer kernels may be a larger batch that the trace does not show.
  const auto is_pause = [&](const StepComparison& step) {
    const double stood_still_ns =
        step.excess_ns() - (survey.ranks.front().on_device ? step.compute_excess_ns() : 0);
    return step.is_pause && stood_still_ns > kLeastPause * step_ns;
  };

  std::vector<Finding> findings;
  if (const std::optional<Tally> found = tally(comparisons, survey, slow, is_overload)) {
    findings.push_back(
        report({.kind = FindingKind::kImbalance,
                .cause = Cause::kData,
                .layer = Layer::kApplication,
                .next_step = "Pack or sort the batches so that all ranks get the same amount of work."},
               *found, "is given so much more than its peers that it is late by about"));
  }
  if (const std::optional<Tally> found = tally(comparisons, survey, slow, is_pause)) {
    findings.push_back(report(
        {.cause = Cause::kPause,
         .layer = Layer::kHost,
         .next_step = "Turn automatic garbage collection off, and collect on all ranks in the same step."},
        *found, "pauses for about"));
    name_culprits(findings.back(), RankSet(found->ranks), roster);
  }
  return findings;
}

}  // namespace lockstep::diagnose
