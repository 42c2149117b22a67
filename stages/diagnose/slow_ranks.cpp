#include "stages/diagnose/slow_ranks.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <tuple>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "stages/diagnose/onset.h"
#include "stages/diagnose/wording.h"

namespace lockstep::diagnose {
namespace {

constexpr size_t kCarriersListed = 8;
constexpr double kLoadExplains = 1.5;  // times its own share of extra time

const RankRow& row_of(const Symptom& symptom) { return symptom.comparison->rank->row; }

// In a typical affected step, of the part of the work that the ailment is in.
struct Amounts {
  Nanos own{};
  Nanos peers{};
};

Amounts amounts_of(const Symptom& symptom) {
  if (symptom.affected.empty()) {
    const RankProfile& rank = *symptom.comparison->rank;
    const double own =
        rank.steps.empty()
            ? as_double(rank.kernel_time())
            : median(project(rank.steps, [](const StepRow& step) { return as_double(step.compute); }));
    return {round_nanos(own), round_nanos(own / (1 + symptom.comparison->speed.slowdown))};
  }
  const auto of = [&](auto peers, auto excess) {
    const Nanos usual = round_nanos(median(project(symptom.affected, peers)));
    return Amounts{usual + round_nanos(median(project(symptom.affected, excess))), usual};
  };
  switch (symptom.ailment) {
    case Ailment::kData: return of(&StepComparison::loading_ns, &StepComparison::loading_excess_ns);
    case Ailment::kHost: return of(&StepComparison::idle_ns, &StepComparison::idle_excess_ns);
    case Ailment::kPause: return of(&StepComparison::work_ns, &StepComparison::unscaled_excess_ns);
    default: return of(&StepComparison::compute_ns, &StepComparison::compute_excess_ns);
  }
}

double extra_load_of(const Symptom& symptom) {
  return symptom.affected.empty() ? 0 : median(project(symptom.affected, &StepComparison::extra_load));
}

// Fills in all that follows from the ailment alone; the summary is only its middle part.
Finding explain(const Symptom& symptom, Amounts amounts) {
  const std::string own = format_duration(amounts.own);
  const std::string peers = format_duration(amounts.peers);
  const double percent = 100 * ratio(amounts.own - amounts.peers, std::max(1ns, amounts.peers));
  const auto finding = [](Cause cause, Layer layer, std::string summary, std::string next_step,
                          FindingKind kind = FindingKind::kSlowRank) {
    return Finding{.kind = kind,
                   .cause = cause,
                   .layer = layer,
                   .summary = std::move(summary),
                   .next_step = std::move(next_step)};
  };
  switch (symptom.ailment) {
    case Ailment::kData:
      return finding(Cause::kData, Layer::kApplication,
                     fmt::format("waits {} a step for the data loader, its peers {}", own, peers),
                     "Check its share of the data set, the storage that it reads, and the loader's workers.");
    case Ailment::kHost:
      return finding(Cause::kHost, Layer::kHost,
                     fmt::format("leaves its device idle for {} a step, its peers {}", own, peers),
                     "Check the host for other processes, CPU binding and frequency scaling.");
    case Ailment::kPause:
      return finding(Cause::kPause, Layer::kHost,
                     "pauses for about " + format_duration(amounts.own - amounts.peers),
                     "Look for garbage collection, logging or checkpoints that only this rank does.");
    case Ailment::kOverload:
      return finding(
          Cause::kData, Layer::kApplication,
          fmt::format("is given {:.0f}% more to do than its peers, and computes {:.0f}% longer",
                      100 * extra_load_of(symptom), percent),
          percent > kLoadExplains * 100 * extra_load_of(symptom)
              ? "Even out the batches, sequence lengths or experts between ranks; then check its device, "
                "since the load may not explain it all."
              : "Even out the batches, sequence lengths or experts between ranks. No device is at fault.",
          FindingKind::kImbalance);
    default: break;
  }
  if (symptom.comparison->rank->on_device) {
    return finding(Cause::kCompute, Layer::kDevice,
                   fmt::format("runs its kernels {:.0f}% slower than its peers", percent),
                   "Check the device's clocks, temperature and power limit; drain it if they are in order.");
  }
  return finding(Cause::kCompute, Layer::kDevice,
                 fmt::format("computes for {} a step, {:.0f}% longer than its peers", own, percent),
                 "Check its cores for other load and throttling, and whether its inputs are larger.");
}

// The victims that passed most of the delay on to others.
std::vector<int32_t> carriers_of(const RankBlame& blame, const RankSet& culprits) {
  std::vector<std::pair<Nanos, int32_t>> carriers;
  for (const auto& [rank, amount] : blame.through) {
    if (!culprits.contains(rank) && amount > blame.knock_on / 100) carriers.emplace_back(-amount, rank.value);
  }
  std::ranges::sort(carriers);
  carriers.resize(std::min(carriers.size(), kCarriersListed));
  return project(carriers, [](const auto& carrier) { return carrier.second; });
}

// The costliest of `symptoms` speaks for them.
Finding report(std::span<const Symptom> symptoms, const Survey& survey, const Roster& roster) {
  const Symptom& worst = *std::ranges::max_element(symptoms, {}, &Symptom::cost);
  const Comparison& compared = *worst.comparison;
  const Amounts amounts = amounts_of(worst);
  Finding finding = explain(worst, amounts);
  name_culprits(finding, RankSet(project(symptoms, [](const Symptom& one) { return row_of(one).rank; })),
                roster);
  finding.confidence = worst.confidence;
  RankBlame blame;
  for (const Symptom& symptom : symptoms) {
    finding.lost += symptom.cost;
    blame.merge(survey.blame.ranks.at(row_of(symptom).rank));
  }

  const bool by_steps = !worst.affected.empty();
  const size_t steps = by_steps ? compared.steps.size() : compared.rank->steps.size();
  const size_t affected = by_steps ? worst.affected.size() : steps;
  const StepRow* first =
      by_steps ? worst.affected.front().own : (steps == 0 ? nullptr : compared.rank->steps.data());
  // Bubbles are in both parts of the blame, and not in the cost.
  const double kept = blame.total() > finding.lost ? ratio(finding.lost, blame.total()) : 1;
  nlohmann::ordered_json evidence{
      {"steps", steps},
      {"steps_affected", affected},
      {"first_step_affected",
       first == nullptr ? nlohmann::ordered_json() : nlohmann::ordered_json(first->step.number)},
      {"peers", compared.held_against_stages ? compared.others
                                             : (by_steps ? compared.norm.ranks : compared.norm.devices) - 1},
      {"own_seconds_per_step", seconds(amounts.own)},
      {"peer_seconds_per_step", seconds(amounts.peers)},
      {"direct_wait_seconds", seconds(round_nanos(kept * as_double(blame.direct)))},
      {"knock_on_wait_seconds", seconds(round_nanos(kept * as_double(blame.knock_on)))},
      {"passed_on_by_ranks", carriers_of(blame, finding.ranks)}};
  if (compared.speed.shared > 0) evidence["same_kernels_slower_by"] = compared.speed.slowdown;
  if (worst.ailment == Ailment::kPause) evidence["pauses"] = compared.count_pauses();
  if (worst.ailment == Ailment::kOverload) evidence["extra_load"] = extra_load_of(worst);
  if (row_of(worst).stage >= 0) evidence["stage"] = row_of(worst).stage;
  if (roster.replica_size > 0) {
    evidence["replica"] = roster.replica_of(row_of(worst).rank);
    evidence["rank_in_replica"] = row_of(worst).rank.value % roster.replica_size;
  }

  std::string when;
  if (by_steps)
    when = fmt::format(", in {} of {} steps{}", affected, steps,
                       survey.steps_are_marked ? "" : " (equal stretches of calls, as none is marked)");
  if (worst.began_later) when += note_onset(*compared.rank, *worst.affected.front().own, survey, evidence);
  finding.summary = fmt::format("{}{} {}{}; this cost {}", describe_ranks(finding.ranks, roster),
                                finding.ranks.size() == 1 ? "" : ": the worst", finding.summary, when,
                                describe_cost(finding.lost));
  finding.evidence = json_line(evidence);
  return finding;
}

}  // namespace

std::vector<Finding> report_symptoms(std::span<const Symptom> symptoms, const Survey& survey,
                                     const Roster& roster) {
  std::map<Circle, std::vector<Symptom>> together;
  for (const Symptom& symptom : symptoms) together[circle_of(symptom)].push_back(symptom);
  return project(together, [&](const auto& entry) { return report(entry.second, survey, roster); });
}

}  // namespace lockstep::diagnose
