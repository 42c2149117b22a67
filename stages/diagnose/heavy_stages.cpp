#include "stages/diagnose/heavy_stages.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "stages/diagnose/onset.h"
#include "stages/diagnose/peers.h"
#include "stages/diagnose/wording.h"

namespace lockstep::diagnose {
namespace {

// By which a stage's compute exceeds that of the others.
constexpr double kLeastExcess = 0.07;
constexpr double kLeastEndExcess = 0.2;
constexpr double kLeastCost = 0.02;  // of all ranks' traced time

struct Captures {
  CaptureId first;
  CaptureId last;
};

struct Stage {
  int32_t number = 0;
  std::vector<const RankProfile*> ranks;
  std::vector<double> compute_ns;     // of each rank that is not slow, in a typical step
  std::map<uint64_t, Nanos> kernels;  // the time of one such rank, by name

  [[nodiscard]] double typical_ns() const { return median(compute_ns); }
  // What nearly all replicas reach.
  [[nodiscard]] double least_ns() const { return quantile(compute_ns, 0.1); }
};

std::span<const StepRow> steps_in(const RankProfile& rank, Captures captures) {
  const auto first = std::ranges::lower_bound(rank.facts, captures.first, {}, &StepFacts::capture);
  const auto end = std::ranges::upper_bound(rank.facts, captures.last, {}, &StepFacts::capture);
  return std::span(rank.steps).subspan(first - rank.facts.begin(), end - first);
}

// Made-up steps count calls, and so cover different shares of an iteration in different stages.
double compute_per_step(std::span<const StepRow> steps, const Survey& survey) {
  if (survey.steps_are_marked)
    return median(project(steps, [](const StepRow& step) { return as_double(step.compute); }));
  Nanos compute{};
  Nanos all = 1ns;
  for (const StepRow& step : steps) {
    compute += step.compute;
    all += step.duration;
  }
  return ratio(compute, all) * as_double(survey.typical_step);
}

std::vector<Stage> stages_of(const Survey& survey, const RankSet& slow, Captures captures) {
  std::map<int32_t, Stage> by_number;
  for (const RankProfile& rank : survey.ranks) {
    if (rank.row.stage < 0) continue;
    Stage& stage = by_number[rank.row.stage];
    stage.number = rank.row.stage;
    stage.ranks.push_back(&rank);
    const std::span<const StepRow> steps = steps_in(rank, captures);
    if (!rank.whole || steps.empty() || rank.steps.size() < kStepsToJudge || slow.contains(rank.row.rank))
      continue;
    stage.compute_ns.push_back(compute_per_step(steps, survey));
    if (!stage.kernels.empty()) continue;
    for (const timeline::KernelKind& kind : rank.kernels) stage.kernels[kind.name] += kind.total;
  }
  std::vector<Stage> stages = project(by_number, [](const auto& entry) { return entry.second; });
  std::erase_if(stages, [](const Stage& stage) { return stage.compute_ns.empty(); });
  return stages;
}

// The share of an end stage's time that is in kernels which the `other` stage does not run.
double share_of_its_own(const Stage& stage, const Stage& other) {
  Nanos all{};
  Nanos own{};
  for (const auto& [name, time] : stage.kernels) {
    all += time;
    if (!other.kernels.contains(name)) own += time;
  }
  return all == 0ns ? 0 : ratio(own, all);
}

bool is_heavy(std::span<const Stage> stages, size_t i, double usual_ns) {
  const auto exceeds = [&](double least_excess, double scale) {
    return scale * stages[i].typical_ns() > (1 + least_excess) * usual_ns &&
           scale * stages[i].least_ns() > (1 + (least_excess / 2)) * usual_ns;
  };
  if (i > 0 && i + 1 < stages.size()) return exceeds(kLeastExcess, 1);
  // Where the embedding and the loss have kernels of their own, the rest is held to the usual standard.
  const Stage& neighbour = stages[i == 0 ? 1 : i - 1];
  const double own = share_of_its_own(stages[i], neighbour);
  const double neighbours_own =
      stages.size() == 2 ? std::min(share_of_its_own(neighbour, stages[i]), kLeastEndExcess) : 0;
  return exceeds(kLeastEndExcess, 1) || (own > 0 && exceeds(kLeastExcess, (1 - own) / (1 - neighbours_own)));
}

// In each step, every other rank waits for as long as it is done sooner.
Nanos cost_of(const Stage& heavy, std::span<const Stage> stages, Captures captures) {
  double lost_ns = 0;
  for (const Stage& stage : stages) {
    const double gap_ns = std::max(0.0, heavy.typical_ns() - stage.typical_ns());
    for (const RankProfile* rank : stage.ranks) {
      for (const StepRow& step : steps_in(*rank, captures))
        lost_ns += std::min(gap_ns, as_double(step.duration - step.compute));
    }
  }
  return round_nanos(lost_ns);
}

bool was_given_more(const RankProfile& rank, const StepRow& step) {
  constexpr double kMore = 1.02;
  const timeline::Load& then = rank.facts.front().load;
  const timeline::Load& now = rank.facts_of(step).load;
  return now.blocks > kMore * then.blocks || now.multiplications > kMore * then.multiplications;
}

Finding report(const Stage& stage, std::span<const Stage> stages, double usual_ns, Captures captures,
               const Survey& survey, const Roster& roster) {
  Finding finding{.kind = FindingKind::kImbalance,
                  .cause = Cause::kStage,
                  .layer = Layer::kApplication,
                  .lost = cost_of(stage, stages, captures)};
  name_culprits(
      finding, RankSet(project(stage.ranks, [](const RankProfile* rank) { return rank->row.rank; })), roster);
  const std::span<const StepRow> affected = steps_in(*stage.ranks.front(), captures);
  const size_t steps = affected.size();
  const bool in_one_place =
      stage.ranks.size() == 1 ||
      (finding.hosts.size() == 1 && hosts_of(RankSet::strided(0, 1, roster.world_size), roster).size() > 1);
  finding.confidence = in_one_place ? confidence_from(steps / 2, steps) : confidence_from(steps, steps);
  nlohmann::ordered_json evidence{{"stage", stage.number},
                                  {"own_seconds_per_step", seconds(round_nanos(stage.typical_ns()))},
                                  {"peer_seconds_per_step", seconds(round_nanos(usual_ns))}};
  for (const Stage& each : stages)
    evidence["stages"].push_back(
        {{"stage", each.number}, {"compute_seconds_per_step", seconds(round_nanos(each.typical_ns()))}});
  const bool began_later = captures.first != CaptureId(0) && !affected.empty();
  const std::string when =
      began_later ? note_onset(*stage.ranks.front(), affected.front(), survey, evidence) : "";
  finding.summary = fmt::format(
      "pipeline stage {} (ranks {}) computes for {} a step, {:.0f}% longer than the other stages{}{}; this "
      "cost {}",
      stage.number, finding.ranks.to_string(), format_duration(round_nanos(stage.typical_ns())),
      100 * ((stage.typical_ns() / usual_ns) - 1), stage.ranks.size() > 1 ? ", on all of its ranks" : "",
      when, describe_cost(finding.lost));
  finding.next_step = "Move layers from this stage to the others.";
  if (in_one_place)
    finding.next_step +=
        " If it has no more than they do, test its hardware: it runs nowhere else to be compared with.";
  if (in_one_place && began_later && !was_given_more(*stage.ranks.front(), affected.front())) {
    std::tie(finding.kind, finding.cause, finding.layer) =
        std::tuple(FindingKind::kSlowRank, Cause::kCompute, Layer::kDevice);
    finding.next_step = fmt::format("It has no more to do than before, so check its {}.",
                                    survey.on_device() ? "devices' clocks, temperature and power limit"
                                                       : "cores for other load and throttling");
  }
  finding.evidence = json_line(evidence);
  return finding;
}

// By the stage's number.
std::map<int32_t, Finding> find_in(Captures captures, const Survey& survey, const RankSet& slow,
                                   const Roster& roster) {
  const std::vector<Stage> stages = stages_of(survey, slow, captures);
  if (stages.size() < 2) return {};
  const std::vector<double> usual_ns = medians_of_others(project(stages, &Stage::typical_ns));
  std::map<int32_t, Finding> findings;
  for (size_t i = 0; i < stages.size(); ++i) {
    if (usual_ns[i] > 0 && is_heavy(stages, i, usual_ns[i]))
      findings[stages[i].number] = report(stages[i], stages, usual_ns[i], captures, survey, roster);
  }
  return findings;
}

}  // namespace

std::vector<Finding> find_heavy_stages(const Survey& survey, const RankSet& slow, const Roster& roster) {
  CaptureId last;
  for (const RankProfile& rank : survey.ranks) {
    if (!rank.facts.empty()) last = std::max(last, rank.facts.back().capture);
  }
  std::map<int32_t, Finding> by_stage = find_in({CaptureId(0), last}, survey, slow, roster);

  // A stage that is heavy in the last capture has been so since the latest one in which it was not.
  std::map<int32_t, Finding> still_heavy = find_in({last, last}, survey, slow, roster);
  for (CaptureId since = last; since.value > 0 && !still_heavy.empty(); --since.value) {
    const CaptureId before(since.value - 1);
    const std::map<int32_t, Finding> earlier = find_in({before, before}, survey, slow, roster);
    for (auto& [stage, finding] : find_in({since, last}, survey, slow, roster)) {
      if (!earlier.contains(stage) && still_heavy.erase(stage) > 0) by_stage[stage] = std::move(finding);
    }
  }

  std::vector<Finding> findings = project(by_stage, [](const auto& entry) { return entry.second; });
  std::erase_if(findings, [&](const Finding& finding) {
    return as_double(finding.lost) <= kLeastCost * roster.size() * as_double(survey.traced_time);
  });
  return findings;
}

}  // namespace lockstep::diagnose
