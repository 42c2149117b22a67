#include "stages/diagnose/diagnose.h"

#include <algorithm>
#include <cmath>

#include "core/algorithms.h"
#include "stages/diagnose/cause_model.h"
#include "stages/diagnose/features.h"
#include "stages/diagnose/heavy_stages.h"
#include "stages/diagnose/slices.h"
#include "stages/diagnose/slow_groups.h"
#include "stages/diagnose/slow_ranks.h"
#include "stages/diagnose/spikes.h"
#include "stages/diagnose/verdict.h"
#include "stages/diagnose/wandering.h"

namespace lockstep::diagnose {
namespace {

void fill_tables(const Survey& survey, std::span<const Comparison> comparisons, RunResult& run) {
  run.ranks = project(survey.ranks, &RankProfile::row);
  for (const Comparison& rank : comparisons) {
    if (rank.peer_work_ns > 0)
      run.ranks[rank.rank - survey.ranks.data()].anomaly = rank.excess_ns / rank.peer_work_ns;
  }
  for (const RankProfile& rank : survey.ranks) append(run.steps, rank.steps);

  std::vector<StepId> steps = project(run.steps, &StepRow::step);
  sort_unique(steps);
  run.coverage.steps = std::ssize(steps);
  run.coverage.exposed_wait = survey.blame.wait;
  for (const RankRow& rank : run.ranks) run.coverage.rank_wait += rank.blame;
  for (const auto& [kind, tally] : survey.blame.transfers) run.coverage.transfer_wait += tally.knock_on;
  run.coverage.pipeline_wait = survey.pipeline_wait;
  run.coverage.unexplained_wait = survey.blame.unexplained;
  for (const Comparison& rank : comparisons) {
    if (const std::optional<RankFeatures> features = features_of(rank, survey))
      run.features.push_back(*features);
  }
}

std::vector<Symptom> symptoms_by_model(const CauseModel& model, std::span<const RankFeatures> features,
                                       std::span<const Comparison> comparisons) {
  const std::vector<Opinion> opinions = model.judge(features);
  std::vector<Symptom> symptoms;
  for (size_t i = 0; i < opinions.size(); ++i) {
    if (opinions[i].ailment == Ailment::kNone) continue;
    const Comparison& rank = *std::ranges::lower_bound(
        comparisons, features[i].rank, {}, [](const Comparison& one) { return one.rank->row.rank; });
    symptoms.push_back(substantiate(rank, opinions[i].ailment));
    symptoms.back().confidence = std::min(0.99, std::round(100 * opinions[i].probability) / 100);
  }
  return symptoms;
}

}  // namespace

void diagnose(const Team& team, const Roster& roster, std::vector<timeline::Timeline> timelines,
              align::Alignment alignment, RunResult& run, const CauseModel* model) {
  const bool sliced = slice_if_stepless(team.exchange, roster, timelines, alignment);
  Survey surveyed = survey(team, roster, timelines, alignment);
  surveyed.steps_are_marked = !sliced;
  surveyed.captured_at = run.captured_at;
  if (!team.exchange.is_root()) return;

  run.coverage = alignment.coverage;
  run.groups = std::move(alignment.groups);
  run.collectives = std::move(alignment.collectives);
  const std::vector<Comparison> comparisons = compare_with_peers(surveyed, roster);
  fill_tables(surveyed, comparisons, run);

  const std::vector<Symptom> symptoms = model != nullptr
                                            ? symptoms_by_model(*model, run.features, comparisons)
                                            : examine(comparisons, surveyed);
  const RankSet slow(project(symptoms, [](const Symptom& one) { return one.comparison->rank->row.rank; }));
  std::vector<GroupRow> links = std::move(alignment.pairs);
  append(links, run.groups);
  run.findings = report_symptoms(symptoms, surveyed, roster);
  append(run.findings, find_heavy_stages(surveyed, slow, roster));
  append(run.findings, find_wandering_delays(comparisons, surveyed, slow, roster));
  append(run.findings, find_slow_groups(surveyed, links, !run.findings.empty(), roster));
  append(run.findings, find_spikes(surveyed, links, !run.findings.empty(), roster));
  std::ranges::stable_sort(run.findings, std::greater(), &Finding::lost);

  run.verdict = Verdict::kDegraded;
  if (run.findings.empty()) {
    run.verdict_reason = missing_evidence(roster, run.coverage, surveyed, comparisons);
    run.verdict = run.verdict_reason.empty() ? Verdict::kHealthy : Verdict::kUnknown;
  }
}

}  // namespace lockstep::diagnose
