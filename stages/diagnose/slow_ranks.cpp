#include "stages/diagnose/slow_ranks.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <optional>

#include "core/algorithms.h"
#include "stages/diagnose/wording.h"

namespace lockstep::diagnose {
namespace {

constexpr double kLeastExcess = 0.05;      // of the peers' own work
constexpr double kLeastPersistence = 0.8;  // the share of steps in which the rank is behind
constexpr double kLeastCost = 0.02;        // of one rank's traced time
constexpr double kFalseAlarms = 0.002;     // a role, if the noise were normal
constexpr double kLeastPause = 0.25;       // of a step
constexpr double kPauseSigmas = 8;         // real noise has long tails
constexpr size_t kLeastPauses = 2;
constexpr size_t kCarriersListed = 8;

struct Suspect {
  const Comparison* comparison;
  std::vector<StepComparison> affected;
  Cause cause = Cause::kCompute;
  // In a typical affected step, of the part of its work that the cause names.
  double own_ns = 0;
  double peers_ns = 0;
};

std::vector<StepComparison> steps_above(const Comparison& rank, double excess_ns) {
  std::vector<StepComparison> steps = rank.steps;
  std::erase_if(steps, [&](const StepComparison& step) { return step.excess_ns() <= excess_ns; });
  return steps;
}

bool is_always_slow(const Comparison& rank) {
  const auto steps = static_cast<double>(rank.steps.size());
  // The more ranks there are, the further the unluckiest strays. A median's standard error is 1.25 sigma /
  // sqrt(n).
  const double sigmas = std::sqrt(2 * std::log(static_cast<double>(rank.role_size) / kFalseAlarms));
  const double chance = sigmas * 1.25 * rank.step_noise_ns / std::sqrt(steps);
  return rank.excess_ns >
             std::max({kLeastExcess * rank.peer_work_ns, chance, sigmas * rank.rank_spread_ns}) &&
         static_cast<double>(steps_above(rank, 0).size()) >= kLeastPersistence * steps;
}

// Blames the part of the work with the largest excess.
Suspect explain(const Comparison& rank, std::vector<StepComparison> affected) {
  const auto part = [&](Cause cause, Nanos StepRow::* own, double StepComparison::* peers) {
    const auto excess_ns = [=](const StepComparison& step) {
      return as_double(step.own->*own) - step.*peers;
    };
    const double peers_ns = median(project(affected, peers));
    return Suspect{&rank, {}, cause, peers_ns + median(project(affected, excess_ns)), peers_ns};
  };
  Suspect suspect = std::ranges::max({part(Cause::kCompute, &StepRow::compute, &StepComparison::compute_ns),
                                      part(Cause::kData, &StepRow::loading, &StepComparison::loading_ns),
                                      part(Cause::kHost, &StepRow::idle, &StepComparison::idle_ns)},
                                     {}, [](const Suspect& one) { return one.own_ns - one.peers_ns; });
  suspect.affected = std::move(affected);
  return suspect;
}

std::optional<Suspect> examine(const Comparison& rank, const Survey& survey) {
  if (rank.steps.size() < kStepsToJudge) return std::nullopt;
  if (as_double(rank.rank->row.blame) < kLeastCost * as_double(survey.traced_time)) return std::nullopt;

  // Among few ranks, frequent pauses pass for noise, hence the upper bound.
  const double step_ns = as_double(survey.typical_step);
  const double pause_ns = std::clamp(kPauseSigmas * rank.step_noise_ns, kLeastPause * step_ns, step_ns / 2);
  std::vector<StepComparison> pauses = steps_above(rank, pause_ns);
  if (is_always_slow(rank)) return explain(rank, steps_above(rank, 0));
  if (pauses.size() < kLeastPauses) return std::nullopt;

  const auto first = std::ranges::find(rank.steps, pauses.front().own, &StepComparison::own);
  const bool unbroken =
      pauses.size() >= kStepsToJudge && first[std::ssize(pauses) - 1].own == pauses.back().own;
  Suspect suspect = explain(rank, std::move(pauses));
  if (!unbroken && suspect.cause != Cause::kData) suspect.cause = Cause::kPause;
  return suspect;
}

struct Explanation {
  Layer layer;
  std::string symptom;
  std::string_view next_step;
};

Explanation explanation_of(const Suspect& suspect) {
  const std::string own = format_duration(round_nanos(suspect.own_ns));
  const std::string peers = format_duration(round_nanos(suspect.peers_ns));
  switch (suspect.cause) {
    case Cause::kData:
      return {Layer::kApplication,
              fmt::format("waits {} a step for the data loader, its peers {}", own, peers),
              "Check its share of the data set, the storage that it reads, and the loader's workers."};
    case Cause::kHost:
      return {Layer::kHost, fmt::format("leaves its device idle for {} a step, its peers {}", own, peers),
              "Check the host for other processes, CPU binding and frequency scaling."};
    case Cause::kPause:
      return {
          Layer::kHost,
          fmt::format("pauses for about {}", format_duration(round_nanos(suspect.own_ns - suspect.peers_ns))),
          "Look for garbage collection, logging or checkpoints that only this rank does."};
    default:
      return {
          Layer::kDevice,
          fmt::format("computes for {} a step, {:.0f}% longer than its peers", own,
                      100 * (suspect.own_ns - suspect.peers_ns) / std::max(1.0, suspect.peers_ns)),
          suspect.comparison->rank->on_device
              ? "Check the device's clocks, temperature and power limit, and whether its inputs are larger."
              : "Check its cores for other load and throttling, and whether its inputs are larger."};
  }
}

// `suspects` share a host and a cause; the costliest speaks for them.
Finding report(std::span<const Suspect> suspects, const Survey& survey, const Roster& roster) {
  const auto row_of = [](const Suspect& one) -> const RankRow& { return one.comparison->rank->row; };
  const Suspect& worst =
      *std::ranges::max_element(suspects, {}, [&](const Suspect& one) { return row_of(one).blame; });
  const RankSet ranks(project(suspects, [&](const Suspect& one) { return row_of(one).rank; }));

  RankBlame blame;
  for (const Suspect& suspect : suspects) blame.merge(survey.blame.ranks.at(row_of(suspect).rank));
  std::vector<std::pair<Nanos, int32_t>> carriers;
  for (const auto& [rank, amount] : blame.through) {
    if (!ranks.contains(rank) && amount > blame.knock_on / 100) carriers.emplace_back(-amount, rank.value);
  }
  std::ranges::sort(carriers);
  carriers.resize(std::min(carriers.size(), kCarriersListed));

  const size_t steps = worst.comparison->steps.size();
  const size_t affected = worst.affected.size();
  const bool sporadic = static_cast<double>(affected) < kLeastPersistence * static_cast<double>(steps);
  const Explanation explanation = explanation_of(worst);
  const nlohmann::ordered_json evidence{
      {"steps", steps},
      {"steps_affected", affected},
      {"first_step_affected", worst.affected.front().own->step.number},
      {"peers", worst.comparison->role_size - 1},
      {"own_seconds_per_step", seconds(round_nanos(worst.own_ns))},
      {"peer_seconds_per_step", seconds(round_nanos(worst.peers_ns))},
      {"direct_wait_seconds", seconds(blame.direct)},
      {"knock_on_wait_seconds", seconds(blame.knock_on)},
      {"passed_on_by_ranks", project(carriers, [](const auto& carrier) { return carrier.second; })}};
  return {
      .kind = FindingKind::kSlowRank,
      .cause = worst.cause,
      .layer = explanation.layer,
      .ranks = ranks,
      .hosts = hosts_of(ranks, roster),
      .confidence = confidence_from(affected, sporadic ? affected : steps),
      .lost = blame.total(),
      .summary = fmt::format("{}{} {}, in {} of {} steps{}; this cost {}", describe_ranks(ranks, roster),
                             ranks.size() == 1 ? "" : ": the worst", explanation.symptom, affected, steps,
                             survey.steps_are_marked ? "" : " (equal stretches of calls, as none is marked)",
                             describe_cost(blame.total())),
      .next_step = std::string(explanation.next_step),
      .evidence = evidence.dump()};
}

}  // namespace

std::vector<Finding> find_slow_ranks(std::span<const Comparison> comparisons, const Survey& survey,
                                     const Roster& roster) {
  std::map<std::tuple<std::string_view, TraceRank, Cause>, std::vector<Suspect>> by_host;
  for (const Comparison& rank : comparisons) {
    std::optional<Suspect> suspect = examine(rank, survey);
    if (!suspect) continue;
    const RankRow& row = rank.rank->row;
    by_host[{row.host, row.host.empty() ? row.rank : kNoRank, suspect->cause}].push_back(std::move(*suspect));
  }
  return project(by_host, [&](const auto& entry) { return report(entry.second, survey, roster); });
}

}  // namespace lockstep::diagnose
