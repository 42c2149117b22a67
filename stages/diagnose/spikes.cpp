#include "stages/diagnose/spikes.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <map>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "stages/diagnose/peers.h"
#include "stages/diagnose/wording.h"

namespace lockstep::diagnose {
namespace {

constexpr int64_t kLeastCalls = 3;
constexpr double kWidestSizeRatio = 2;
// Healthy transfers have long tails, so the ratio alone proves little: the stall must also be a large part
// of a step. The larger the one, the less it takes of the other.
struct Threshold {
  double ratio;
  double steps;
};
constexpr std::array kThresholds{Threshold{2, 1}, Threshold{3, 0.5}, Threshold{12, 0.25}};
// Among calls of all sizes, the third longest is taken for a large one in good health.
constexpr size_t kMostStallsIfMixed = 2;
constexpr int64_t kLeastCallsIfMixed = 32;

struct Spike {
  Op op;
  Transfer transfer;
  Nanos expected;
  Nanos lost;
  int64_t calls;
};

// Without sizes, a step that computes far longer, such as a server's prefill, may also send far more.
bool is_heavy_step(StepId id, const Group& group, const Survey& survey) {
  if (!survey.steps_are_marked || group.members.empty()) return false;
  const std::vector<StepRow>& steps = survey.profile_of(group.members[0]).steps;
  const auto step = std::ranges::find(steps, id, &StepRow::step);
  return step != steps.end() &&
         as_double(step->compute) >
             2 * median(project(steps, [](const StepRow& row) { return as_double(row.compute); }));
}

// Then the group has turned slow, which is another finding.
bool has_become_usual(const Transfer& transfer, const TransferTally& tally) {
  return tally.steps.size() >= kStepsToJudge &&
         std::all_of(tally.steps.rbegin(), std::next(tally.steps.rbegin(), kStepsToJudge),
                     [&](const auto& step) { return 2 * step.second.typical > transfer.duration; });
}

using Tallied = TransferTallies::value_type;

struct Usual {
  Nanos duration;
  int64_t calls;
};

// A size that is seldom sent, as in an uneven all-to-all, takes at most what a common one does, scaled up to
// it.
std::optional<Usual> usual_for(const Tallied& entry, std::span<const Tallied* const> of_group) {
  const auto& [kind, tally] = entry;
  const int64_t calls = tally.durations.count();
  if (kind.size_class == TransferKind::kMixed) {
    if (calls < kLeastCallsIfMixed) return std::nullopt;
    return Usual{tally.longest[kMostStallsIfMixed].duration, calls};
  }
  if (calls >= kLeastCalls) return Usual{tally.durations.quantile(0.5), calls};

  std::optional<Usual> best;
  for (const Tallied* other : of_group) {
    const TransferTally& common = other->second;
    if (other->first.op != kind.op || common.durations.count() < kLeastCalls || common.size.value <= 0)
      continue;
    const double scale = static_cast<double>(tally.size.value) / static_cast<double>(common.size.value);
    if (scale < 1 / kWidestSizeRatio || scale > kWidestSizeRatio ||
        (best && best->calls >= common.durations.count()))
      continue;
    best = {round_nanos(std::max(1.0, scale) * as_double(common.durations.quantile(0.5))),
            common.durations.count()};
  }
  return best;
}

std::vector<Spike> spikes_in(const Tallied& entry, Usual usual, const Group& group, const Survey& survey) {
  const auto& [kind, tally] = entry;
  const Nanos expected = usual.duration;
  std::vector<Spike> spikes;
  for (const Transfer& transfer : tally.longest) {
    // A job's very first collectives also set up their connections.
    if ((transfer.step.number == 0 && survey.steps_are_marked) || transfer.duration <= expected) continue;
    const double stall = as_double(std::min(transfer.exposed, kind.members * (transfer.duration - expected)));
    const bool stalled = std::ranges::any_of(kThresholds, [&](Threshold least) {
      return as_double(transfer.duration) > least.ratio * as_double(expected) &&
             stall >= least.steps * kind.members * as_double(survey.typical_step);
    });
    if (!stalled || has_become_usual(transfer, tally) ||
        (transfer.size == kUnknownSize && is_heavy_step(transfer.step, group, survey)))
      continue;
    spikes.push_back({kind.op, transfer, expected, round_nanos(stall) + transfer.knock_on, usual.calls});
  }
  return spikes;
}

Finding report(std::span<const Spike> spikes, const Group& group, const Survey& survey,
               const Roster& roster) {
  const Spike& worst = *std::ranges::max_element(spikes, {}, &Spike::lost);
  Nanos lost{};
  for (const Spike& spike : spikes) lost += spike.lost;

  const int32_t step = worst.transfer.step.number;
  const std::string when =
      survey.steps_are_marked ? fmt::format("step {}", step) : fmt::format("time slice {}", step);
  const bool has_size = worst.transfer.size != kUnknownSize;
  nlohmann::ordered_json evidence{
      {"group", group.name},
      {"members", group.members.to_string()},
      {"op", name_of(worst.op)},
      {survey.steps_are_marked ? "step" : "slice", step},
      {"size_bytes", has_size ? nlohmann::ordered_json(worst.transfer.size.value) : nullptr},
      {"transfer_seconds", seconds(worst.transfer.duration)},
      {"expected_seconds", seconds(worst.expected)},
      {"slow_calls", spikes.size()}};
  // Devices talk over links even within a host, whereas a host's own threads may just not have been run.
  const bool uses_links = survey.on_device() || hosts_of(group.members, roster).size() > 1;
  const RankSet untraced = untraced_in(group, roster);
  const bool is_network = uses_links && untraced.empty();
  std::string next_step = "Look for link flaps, retransmits or a stalled process on its hosts at that time.";
  if (!untraced.empty()) {
    evidence["untraced_ranks"] = untraced.to_string();
    next_step +=
        fmt::format(" It may also have waited for {}, without a trace.", describe_ranks(untraced, roster));
  }
  const auto calls = static_cast<size_t>(worst.calls);
  return {
      .kind = FindingKind::kSlowCollective,
      .cause = is_network ? Cause::kNetwork : Cause::kUnknown,
      .layer = is_network ? Layer::kNetwork : Layer::kLibrary,
      .confidence = confidence_from(calls - std::min(calls, spikes.size()), calls),
      .lost = lost,
      .summary = fmt::format("{}{} in {} took {} in {}, where {} is usual{}; this cost {}", name_of(worst.op),
                             has_size ? " of " + format_size(worst.transfer.size) : "", describe_group(group),
                             format_duration(worst.transfer.duration), when, format_duration(worst.expected),
                             spikes.size() > 1 ? fmt::format(", and {} more stalled", spikes.size() - 1) : "",
                             describe_cost(lost)),
      .next_step = std::move(next_step),
      .evidence = json_line(evidence)};
}

}  // namespace

std::vector<Finding> find_spikes(const Survey& survey, std::span<const GroupRow> groups, bool has_culprits,
                                 const Roster& roster) {
  std::vector<Finding> findings;
  std::map<Nanos, Finding> doubtful;
  for (const GroupRow& row : groups) {
    std::vector<Spike> spikes;
    const std::vector<const Tallied*> tallies = tallies_of(row, survey.blame.transfers, roster);
    for (const Tallied* entry : tallies) {
      if (const std::optional<Usual> usual = usual_for(*entry, tallies))
        append(spikes, spikes_in(*entry, *usual, row.group, survey));
    }
    if (spikes.empty()) continue;
    Finding finding = report(spikes, row.group, survey, roster);
    if (untraced_in(row.group, roster).empty()) {
      findings.push_back(std::move(finding));
    } else {
      doubtful.try_emplace(std::ranges::max(spikes, {}, &Spike::lost).transfer.start, std::move(finding));
    }
  }
  // A rank without a trace carries any delay into its other groups unseen, where it looks like a stall.
  if (!has_culprits && findings.empty() && !doubtful.empty()) findings.push_back(doubtful.begin()->second);
  return findings;
}

}  // namespace lockstep::diagnose
