#include "whatif/summary.h"

#include <fmt/format.h>

#include "core/algorithms.h"
#include "core/messages.h"
#include "core/threads.h"
#include "whatif/steps.h"
#include "whatif/study.h"

namespace lockstep::whatif {
namespace {

// The root replays all ranks of a step, so larger runs get fewer steps. Their mean is over more ranks anyway.
constexpr int32_t kLargeRun = 512;
constexpr size_t kTypicalSteps = 2;
constexpr size_t kMostFindingsReplayed = 16;
constexpr std::array kFactors{0.5, 2.0, 4.0};

// Nothing for a finding that no replay can mend.
std::optional<Scenario> mending_of(const Finding& finding) {
  if (finding.kind == FindingKind::kSlowCollective) return Scenario{.mends_all_transfers = true};
  if (finding.cause == Cause::kStage) return Scenario{.evens_out_stages = true};
  if (finding.kind == FindingKind::kHang || finding.ranks.empty()) return std::nullopt;
  return Scenario{.mended = finding.ranks};
}

}  // namespace

std::optional<Sampling> sampling_for(const Roster& roster) {
  if (roster.size() < 2) return std::nullopt;
  return Sampling{.most_steps = roster.size() > kLargeRun ? size_t{3} : size_t{12}, .is_coarse = true};
}

ReplaySummary summarize(const Team& team, std::span<const Program> programs, const Roster& roster,
                        const Workload& card) {
  if (!sampling_for(roster))
    return {.note = roster.size() == 1 ? "it takes the traces of two or more ranks" : ""};
  auto steps = gather_copies_of_steps(team.exchange, programs, roster.size() > kLargeRun ? 1 : kTypicalSteps);
  if (steps.empty()) return {.note = "no step has any length"};
  const Study study(std::move(steps), roster, card, Network(card));
  if (!study.uses(Level::kScaleUp) && !study.uses(Level::kScaleOut))
    return {.note = "the steps have no communication"};

  ReplaySummary summary{.steps = static_cast<int32_t>(study.graphs().size()),
                        .measured = study.measured(),
                        .replayed = study.predict({}, team.threads).step,
                        .note = fmt::to_string(fmt::join(study.assumptions(), "; "))};
  for (const Knob knob : {Knob::kScaleUpBandwidth, Knob::kScaleOutBandwidth, Knob::kComputeSpeed}) {
    for (const double factor : kFactors) summary.sweep.push_back({knob, factor, summary.replayed});
  }
  parallel_for(summary.sweep.size(), team.threads, [&](size_t i) {
    SweepRow& row = summary.sweep[i];
    if (row.knob != Knob::kComputeSpeed &&
        !study.uses(row.knob == Knob::kScaleUpBandwidth ? Level::kScaleUp : Level::kScaleOut))
      return;
    Scenario scenario;
    scenario[row.knob] = row.factor;
    row.step = study.predict(scenario).step;
  });
  return summary;
}

void add_step_gains(const Team& team, std::vector<Program> programs, const Roster& roster, RunResult& run) {
  const bool is_wanted = std::ranges::any_of(
      run.findings, [](const Finding& finding) { return mending_of(finding).has_value(); });
  if (!sampling_for(roster) || !broadcast(team.exchange, std::vector<uint8_t>{is_wanted}).front()) return;
  auto steps = gather_steps(team.exchange, std::move(programs), SIZE_MAX);
  if (steps.empty()) return;

  // The card stays out, since a new one does not make a diagnosis stale.
  const Study study(std::move(steps), roster, {}, Network(), stages_of(run));
  const Nanos replayed = study.predict({}, team.threads).step;
  if (std::abs(ratio(replayed, study.measured()) - 1) > kTolerableReplayError) return;
  for (Finding& finding :
       std::span(run.findings).first(std::min(run.findings.size(), kMostFindingsReplayed))) {
    const std::optional<Scenario> mending = mending_of(finding);
    if (!mending) continue;
    const Prediction mended = study.predict(*mending, team.threads);
    if (mended.without_peers.empty()) finding.step_gain = seconds(std::max(0ns, replayed - mended.step));
  }
}

Stages stages_of(const RunResult& run) {
  Stages stages;
  for (const RankRow& rank : run.ranks) stages[rank.rank] = rank.stage;
  return stages;
}

RankSet stragglers_of(const RunResult& run) {
  std::vector<TraceRank> ranks;
  for (const Finding& finding : run.findings) {
    if (finding.kind == FindingKind::kSlowRank) append(ranks, finding.ranks.to_vector());
  }
  sort_unique(ranks);
  return RankSet(std::move(ranks));
}

}  // namespace lockstep::whatif
