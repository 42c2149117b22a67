#include "stages/diagnose/spikes.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "stages/diagnose/wording.h"

namespace lockstep::diagnose {
namespace {

constexpr int64_t kLeastCalls = 5;
// Healthy transfers have long tails, so the ratio alone proves little: the stall must also be a large part
// of a step.
constexpr double kLeastRatio = 4;
constexpr double kLeastStall = 0.5;

struct Spike {
  Op op;
  Transfer transfer;
  Nanos expected;
  Nanos lost;
  int64_t calls;
};

std::vector<Spike> spikes_in(Op op, const TransferTally& tally, const Group& group, Nanos typical_step) {
  std::vector<Spike> spikes;
  if (tally.durations.count() < kLeastCalls) return spikes;
  const Nanos expected = tally.durations.quantile(0.5);
  for (const Transfer& transfer : tally.longest) {
    // A job's very first collectives also set up their connections.
    if (transfer.step.number == 0 || as_double(transfer.duration) <= kLeastRatio * as_double(expected))
      continue;
    const double stall = (1 - ratio(expected, transfer.duration)) * as_double(transfer.exposed);
    if (stall < kLeastStall * group.size * as_double(typical_step)) continue;
    spikes.push_back(
        {op, transfer, expected, round_nanos(stall) + transfer.knock_on, tally.durations.count()});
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
  const nlohmann::ordered_json evidence{
      {"group", group.name},
      {"members", group.members.to_string()},
      {"op", name_of(worst.op)},
      {survey.steps_are_marked ? "step" : "slice", step},
      {"size_bytes", has_size ? nlohmann::ordered_json(worst.transfer.size.value) : nullptr},
      {"transfer_seconds", seconds(worst.transfer.duration)},
      {"expected_seconds", seconds(worst.expected)},
      {"slow_calls", spikes.size()}};
  const bool crosses_hosts = hosts_of(group.members, roster).size() > 1;
  const auto calls = static_cast<size_t>(worst.calls);
  return {
      .kind = FindingKind::kSlowCollective,
      .cause = crosses_hosts ? Cause::kNetwork : Cause::kUnknown,
      .layer = crosses_hosts ? Layer::kNetwork : Layer::kLibrary,
      .confidence = confidence_from(calls - std::min(calls, spikes.size()), calls),
      .lost = lost,
      .summary = fmt::format("{}{} in {} took {} in {}, where {} is usual{}; this cost {}", name_of(worst.op),
                             has_size ? " of " + format_size(worst.transfer.size) : "", describe_group(group),
                             format_duration(worst.transfer.duration), when, format_duration(worst.expected),
                             spikes.size() > 1 ? fmt::format(", and {} more stalled", spikes.size() - 1) : "",
                             describe_cost(lost)),
      .next_step = "Look for link flaps, retransmits or a stalled process on its hosts at that time.",
      .evidence = evidence.dump()};
}

}  // namespace

std::vector<Finding> find_spikes(const Survey& survey, std::span<const GroupRow> groups,
                                 const Roster& roster) {
  std::vector<Finding> findings;
  const TransferTallies& tallies = survey.blame.transfers;
  for (const GroupRow& row : groups) {
    std::vector<Spike> spikes;
    auto tallied = tallies.lower_bound({.group = row.key, .size_class = INT32_MIN});
    for (; tallied != tallies.end() && tallied->first.group == row.key; ++tallied) {
      std::ranges::copy(spikes_in(tallied->first.op, tallied->second, row.group, survey.typical_step),
                        std::back_inserter(spikes));
    }
    if (!spikes.empty()) findings.push_back(report(spikes, row.group, survey, roster));
  }
  return findings;
}

}  // namespace lockstep::diagnose
