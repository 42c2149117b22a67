#include "stages/diagnose/training.h"

#include <algorithm>

#include "core/algorithms.h"

namespace lockstep::diagnose {
namespace {

constexpr size_t kFolds = 5;

Ailment ailment_of(const Finding& finding) {
  if (finding.kind == FindingKind::kImbalance && finding.cause == Cause::kData) return Ailment::kOverload;
  if (finding.kind != FindingKind::kSlowRank) return Ailment::kNone;
  return from_name<Ailment>(name_of(finding.cause)).value_or(Ailment::kNone);
}

void score(const Ailments& truth, Ailments named, Scorecard& card) {
  std::erase_if(named, [](const auto& entry) { return entry.second == Ailment::kNone; });
  ++(truth.empty() ? card.others : card.faulty);
  if (truth.empty() && !named.empty()) ++card.false_alarms;
  if (!truth.empty() && named == truth) ++card.faulty_right;
}

}  // namespace

CauseModel fit_to_runs(std::span<const LabelledRun> runs) {
  std::vector<LabelledRank> examples;
  for (const auto& [run, truth] : runs) {
    for (const RankFeatures& rank : run->features) {
      const auto found = truth.find(rank.rank);
      examples.push_back({rank, found == truth.end() ? Ailment::kNone : found->second});
    }
  }
  return CauseModel::fit(examples);
}

Scorecard score_findings(std::span<const LabelledRun> runs) {
  Scorecard card;
  for (const auto& [run, truth] : runs) {
    Ailments named;
    for (const Finding& finding : run->findings) {
      if (ailment_of(finding) == Ailment::kNone) continue;
      for (const TraceRank rank : finding.ranks.to_vector()) named[rank] = ailment_of(finding);
    }
    score(truth, std::move(named), card);
  }
  return card;
}

Scorecard cross_validate(std::span<const LabelledRun> runs) {
  // In order of ailment, so that each fold gets its share of each.
  std::vector<LabelledRun> dealt(runs.begin(), runs.end());
  std::ranges::stable_sort(dealt, {}, [](const LabelledRun& one) {
    return one.truth.empty() ? Ailment::kNone : one.truth.begin()->second;
  });

  Scorecard card;
  for (size_t fold = 0; fold < std::min(kFolds, dealt.size()); ++fold) {
    std::vector<LabelledRun> known;
    std::vector<LabelledRun> held_out;
    for (size_t i = 0; i < dealt.size(); ++i) (i % kFolds == fold ? held_out : known).push_back(dealt[i]);
    const CauseModel model = fit_to_runs(known);
    for (const auto& [run, truth] : held_out) {
      const std::vector<Opinion> opinions = model.judge(run->features);
      Ailments named;
      for (size_t i = 0; i < opinions.size(); ++i) named[run->features[i].rank] = opinions[i].ailment;
      score(truth, std::move(named), card);
    }
  }
  return card;
}

}  // namespace lockstep::diagnose
