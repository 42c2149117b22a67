#include "stages/diagnose/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/algorithms.h"
#include "core/text.h"

namespace lockstep::diagnose {
namespace {

constexpr double kLeastMatchedShare = 0.8;
constexpr double kSigmas = 6;
constexpr double kLargeLead = 0.15;      // of the peers' own work
constexpr double kLargeUnmatched = 0.1;  // of a step

// The median takes the side of the majority, even if that is the slow one.
std::string unexplained_lead(std::span<const Comparison> comparisons) {
  for (const Comparison& rank : comparisons) {
    const double compute_ns = median(project(rank.steps, &StepComparison::compute_excess_ns));
    const double chance_ns = kSigmas * rank.norm.work.between_steps_ns / std::sqrt(rank.steps.size());
    const double lead_ns = -std::max(rank.excess_ns, compute_ns);
    if (rank.norm.ranks < 3 || lead_ns <= std::max(chance_ns, kLargeLead * rank.peer_work_ns)) continue;
    return fmt::format(
        "rank {} computes {:.0f}% less than its peers; either it has less to do, or most of them are slow",
        rank.rank->row.rank.value, -100 * compute_ns / std::max(1.0, rank.peer_work_ns));
  }
  return {};
}

// A slow link between stages shows nowhere else if their messages name no peer.
std::string unexplained_messages(const Survey& survey) {
  std::map<uint64_t, std::vector<std::pair<double, TraceRank>>> roles;
  for (const RankProfile& rank : survey.ranks) {
    if (rank.program.message_order == 0 || !rank.program.partners.empty() || rank.steps.empty()) continue;
    const auto unmatched_ns = [](const StepRow& step) { return as_double(step.other_communication); };
    roles[rank.role].emplace_back(median(project(rank.steps, unmatched_ns)), rank.row.rank);
  }
  for (const auto& [role, ranks] : roles) {
    const auto [least, most] = std::ranges::minmax(ranks);
    if (most.first - least.first <= kLargeUnmatched * as_double(survey.typical_step)) continue;
    return fmt::format("rank {} spends {} a step more than rank {} in sends and receives that name no peer",
                       most.second.value, format_duration(round_nanos(most.first - least.first)),
                       least.second.value);
  }
  return {};
}

}  // namespace

std::string missing_evidence(const Roster& roster, const Coverage& coverage, const Survey& survey,
                             std::span<const Comparison> comparisons) {
  if (roster.size() == 0) return "no trace could be read";
  if (roster.size() < roster.world_size) {
    return fmt::format("only {} of {} ranks {} a trace", roster.size(), roster.world_size,
                       roster.size() == 1 ? "has" : "have");
  }
  if (roster.size() == 1) return "one rank has nobody to be compared with";
  if (const auto cut = std::ranges::find(survey.ranks, false, &RankProfile::whole);
      cut != survey.ranks.end()) {
    return fmt::format("the trace of rank {} is cut short", cut->row.rank.value);
  }
  if (coverage.calls == 0) return "the traces time no collectives";
  const int64_t observed = coverage.calls - coverage.unobserved_calls;
  if (observed == 0) return "the ranks did not record at the same time";
  if (static_cast<double>(coverage.matched_calls) < kLeastMatchedShare * static_cast<double>(observed)) {
    return fmt::format("only {} of {} calls could be matched across ranks", coverage.matched_calls, observed);
  }
  if (coverage.steps < static_cast<int64_t>(kStepsToJudge)) {
    return fmt::format("{} cannot show what persists; record at least {}", counted(coverage.steps, "step"),
                       kStepsToJudge);
  }
  const auto judged = std::ranges::count_if(comparisons, [](const Comparison& rank) {
    return rank.norm.ranks > 1 && rank.steps.size() >= kStepsToJudge;
  });
  if (judged < roster.size()) {
    return fmt::format("only {} of {} ranks share {} steps with a rank that runs the same program", judged,
                       roster.size(), kStepsToJudge);
  }
  const std::string lead = unexplained_lead(comparisons);
  return lead.empty() ? unexplained_messages(survey) : lead;
}

}  // namespace lockstep::diagnose
