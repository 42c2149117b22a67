#include "live/collector/slowness.h"

#include <fmt/core.h>

#include <ranges>

#include "core/algorithms.h"
#include "core/statistics.h"
#include "stages/diagnose/wording.h"

namespace lockstep::live {
namespace {

// Shares are of the steps' time.
constexpr double kShareWorthALook = 0.08;
constexpr double kShareAtOnce = 0.18;
constexpr double kShareThatLasts = 0.1;
constexpr double kShareOfRecovery = 0.05;
constexpr size_t kStepsBehind = 10;
constexpr size_t kRecentSteps = 4;
constexpr size_t kStepsOfRecovery = 12;
constexpr Nanos kLeastExcess = 120ms;

constexpr Nanos kLongSpell = 30s;
constexpr Nanos kSpellOfStarvation = 5s;
constexpr Nanos kSpellOfSlowGroup = 3s;
constexpr Nanos kLongestBreakInSpell = 3s;
// With less than this of its time lost to the run queue, a rank has the cores that it needs.
constexpr double kStarved = 0.1;

// One step of a rank, against the median of the others in its stage.
struct Lag {
  double duration_ns = 0;
  double work_ns = 0;
  double peers_ns = 0;
  double runner_up_ns = 0;  // the second most work of all

  [[nodiscard]] double excess_ns() const { return work_ns - peers_ns; }
  [[nodiscard]] bool is_behind() const { return excess_ns() >= kShareThatLasts * duration_ns; }
  [[nodiscard]] bool is_behind_all() const { return work_ns - runner_up_ns >= kShareAtOnce * duration_ns; }
};

// Newest first.
std::map<TraceRank, std::vector<Lag>> lags_of(const RankSet& ranks, const RunResult& window) {
  std::map<TraceRank, int32_t> stages;
  std::map<int32_t, size_t> sizes;
  for (const RankRow& row : window.ranks) ++sizes[stages[row.rank] = row.stage];
  std::map<std::pair<StepId, int32_t>, std::vector<const StepRow*>> together;
  const bool has_lone_stage = std::ranges::any_of(sizes, [](const auto& entry) { return entry.second < 2; });
  for (const StepRow& row : window.steps)
    together[{row.step, has_lone_stage ? -1 : stages.at(row.rank)}].push_back(&row);

  std::map<TraceRank, std::vector<Lag>> lags;
  for (const auto& [place, rows] : std::views::reverse(together)) {
    if (rows.size() < 2) continue;
    const std::vector<double> works =
        project(rows, [](const StepRow* row) { return as_double(row->own_work()); });
    const std::vector<double> others = medians_of_others(works);
    std::vector<double> most = works;
    std::ranges::nth_element(most, most.begin() + 1, std::greater());
    for (size_t i = 0; i < rows.size(); ++i) {
      if (ranks.contains(rows[i]->rank))
        lags[rows[i]->rank].push_back({as_double(rows[i]->duration), works[i], others[i], most[1]});
    }
  }
  return lags;
}

// The latest steps, summed. None counts for more than the third largest, so that a pause or a checkpoint
// neither carries its neighbours nor drowns them.
struct Stretch {
  size_t steps = 0;
  size_t behind = 0;
  double excess_ns = 0;
  double duration_ns = 0;

  [[nodiscard]] double share() const { return steps == 0 ? 0 : excess_ns / duration_ns; }
};

// One for each number of steps.
std::vector<Stretch> stretches_of(std::span<const Lag> lags) {
  const auto third_largest = [&](auto part) {
    std::vector<double> values = project(lags, part);
    std::ranges::sort(values, std::greater());
    return values[std::min<size_t>(2, values.size() - 1)];
  };
  const double most_excess = third_largest([](const Lag& lag) { return std::abs(lag.excess_ns()); });
  const double longest = third_largest(&Lag::duration_ns);
  Stretch sum;
  return project(lags, [&](const Lag& lag) {
    return sum = {sum.steps + 1, sum.behind + (lag.is_behind() ? 1 : 0),
                  sum.excess_ns + std::clamp(lag.excess_ns(), -most_excess, most_excess),
                  sum.duration_ns + std::min(lag.duration_ns, longest)};
  });
}

// The shortest that shows the rank to be behind now by that share.
std::optional<Stretch> stretch_behind(std::span<const Lag> lags, double share) {
  if (std::ranges::none_of(lags.first(std::min(kRecentSteps, lags.size())), &Lag::is_behind))
    return std::nullopt;
  for (const Stretch& stretch : stretches_of(lags)) {
    if (stretch.behind >= kStepsBehind && stretch.share() >= share &&
        stretch.excess_ns >= as_double(kLeastExcess))
      return stretch;
  }
  return std::nullopt;
}

// Of the rank, and the most of any other on its host.
std::pair<double, double> starvation_at(TraceRank rank, const Job& job, Nanos span) {
  double others = 0;
  for (const auto& [other, host] : job.roster().hosts) {
    if (other != rank && host == job.roster().host_of(rank))
      others = std::max(others, job.vitals().starved_share(other, span));
  }
  return {job.vitals().starved_share(rank, span), others};
}

struct Charge {
  TraceRank rank;
  Stretch stretch;
  Lag typical;
};

std::optional<Charge> charge(TraceRank rank, std::span<const Lag> lags, Nanos spell, const Job& job) {
  const std::optional<Stretch> stretch =
      stretch_behind(lags, spell >= kLongSpell ? kShareThatLasts : kShareAtOnce);
  if (!stretch) return std::nullopt;
  std::vector<Lag> behind;
  std::ranges::copy_if(lags.first(stretch->steps), std::back_inserter(behind), &Lag::is_behind);
  const Lag typical{.work_ns = median(project(behind, &Lag::work_ns)),
                    .peers_ns = median(project(behind, &Lag::peers_ns))};

  // Any process is kept from its core now and then, so that has to last. Ranks that outnumber the cores do it
  // to each other, which is no fault; but then none is behind all the rest, since it shares its core with one
  // of them.
  const auto [own, others] = starvation_at(rank, job, round_nanos(stretch->duration_ns));
  const bool may_lack_a_core = own * typical.work_ns > typical.excess_ns() / 2 && own > others / 2;
  const bool is_crowded = others > std::max(kStarved, own / 3);
  const bool stands_out =
      own <= others + kStarved && std::ranges::all_of(lags.first(kStepsBehind), &Lag::is_behind_all);
  if (may_lack_a_core && !(is_crowded ? stands_out : spell >= kSpellOfStarvation)) return std::nullopt;
  return Charge{rank, *stretch, typical};
}

Finding word(Finding finding, std::span<const Charge> charges, const Job& job) {
  diagnose::name_culprits(finding, RankSet(project(charges, &Charge::rank)), job.roster());
  const auto& [rank, stretch, typical] =
      std::ranges::max(charges, {}, [](const Charge& one) { return one.stretch.share(); });
  // Where a fault has only just begun, the batch diagnosis takes its few steps for pauses.
  if ((finding.cause == Cause::kPause && 4 * stretch.behind >= 3 * stretch.steps) ||
      finding.cause == Cause::kStage) {
    finding.kind = FindingKind::kSlowRank;
    finding.cause = Cause::kCompute;
    finding.layer = Layer::kDevice;
    finding.next_step =
        "Check its device and cores for other load and throttling, and whether its inputs are larger.";
  }
  finding.confidence = std::max(finding.confidence, diagnose::confidence_from(stretch.behind, stretch.steps));
  finding.summary = fmt::format(
      "{}{} works for {} between its calls in a step, and its peers for {}, in {} of the last {} steps",
      diagnose::describe_ranks(finding.ranks, job.roster()), charges.size() == 1 ? "" : ": the worst",
      format_duration(round_nanos(typical.work_ns)), format_duration(round_nanos(typical.peers_ns)),
      stretch.behind, stretch.steps);
  job.vitals().explain(finding, round_nanos(stretch.duration_ns));
  return finding;
}

// Transfers between hosts that wait for their cores say nothing of the network.
bool is_costly_link(const Finding& finding, const RunResult& window, const Job& job) {
  Nanos time{};
  for (const StepRow& step : window.steps) {
    if (step.rank == window.steps.front().rank) time += step.duration;
  }
  const auto is_starved = [&](const auto& entry) {
    return job.vitals().starved_share(entry.first, time) > kStarved;
  };
  return ratio(finding.lost, time) >= kShareAtOnce * std::max(2, finding.ranks.size()) &&
         2 * std::ranges::count_if(job.ranks(), is_starved) < std::ssize(job.ranks());
}

bool is_about_own_work(const Finding& finding) {
  // Probes see a larger batch only where it makes larger messages, and it slows the job all the same.
  return !finding.ranks.empty() && finding.cause != Cause::kNetwork;
}

// A heavy stage is so by design, unless it has only just become one.
bool kept_up_at_first(std::span<const Lag> lags) {
  constexpr size_t kFirstSteps = 5;
  return lags.size() >= kStepsBehind + kFirstSteps &&
         std::ranges::none_of(lags.last(kFirstSteps), &Lag::is_behind);
}

}  // namespace

bool may_have_slow_rank(const Job& job) {
  std::vector<double> shares;
  for (const auto& [number, rank] : job.ranks()) {
    if (rank.recent_time > 0) shares.push_back(rank.recent_work / rank.recent_time);
  }
  return !shares.empty() && std::ranges::max(shares) - quantile(shares, 0.5) >= kShareWorthALook;
}

Nanos SlownessJudge::note(Cause cause, const RankSet& ranks, Nanos now) {
  Interval& spell = spells_.try_emplace({cause, ranks}, Interval{now, now}).first->second;
  spell.end = now;
  return spell.length();
}

SlownessJudge::Ruling SlownessJudge::judge(const RunResult& window, const Job& job, const RankSet& accused,
                                           Nanos now) {
  // Windows may be far apart, so a spell breaks only where one has passed without the finding.
  std::erase_if(spells_,
                [&](const auto& entry) { return last_judged_ - entry.second.end > kLongestBreakInSpell; });
  last_judged_ = now;
  std::vector<TraceRank> suspects = accused.to_vector();
  for (const Finding& finding : window.findings) {
    if (is_about_own_work(finding)) append(suspects, finding.ranks.to_vector());
  }
  auto lags = suspects.empty() ? std::map<TraceRank, std::vector<Lag>>()
                               : lags_of(RankSet(std::move(suspects)), window);

  Ruling ruling;
  for (const Finding& finding : window.findings) {
    if (finding.cause == Cause::kNetwork && !finding.ranks.empty() && is_costly_link(finding, window, job) &&
        note(Cause::kNetwork, finding.ranks, now) >= kSpellOfSlowGroup) {
      job.vitals().explain(ruling.confirmed.emplace_back(finding), kSpellOfSlowGroup);
    }
    if (!is_about_own_work(finding)) continue;
    std::vector<Charge> charges;
    for (const TraceRank rank : finding.ranks.to_vector()) {
      if (accused.contains(rank) || !stretch_behind(lags[rank], kShareThatLasts)) continue;
      if (finding.cause == Cause::kStage && !kept_up_at_first(lags[rank])) continue;
      if (const auto charged = charge(rank, lags[rank], note(Cause::kCompute, RankSet({rank}), now), job))
        charges.push_back(*charged);
    }
    if (!charges.empty()) ruling.confirmed.push_back(word(finding, charges, job));
  }

  std::vector<TraceRank> back = accused.to_vector();
  std::erase_if(back, [&](TraceRank rank) {
    return lags[rank].size() < kStepsOfRecovery ||
           stretches_of(lags[rank])[kStepsOfRecovery - 1].share() >= kShareOfRecovery;
  });
  ruling.back_in_step = RankSet(std::move(back));
  return ruling;
}

}  // namespace lockstep::live
