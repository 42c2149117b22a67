#include "stages/diagnose/slow_groups.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <set>

#include "core/algorithms.h"
#include "core/text.h"
#include "stages/diagnose/wording.h"

namespace lockstep::diagnose {
namespace {

constexpr int64_t kLeastCalls = 3;
constexpr double kLeastSlowdown = 1.3;  // of the medians
constexpr double kLeastGap = 1.15;      // between its faster calls and the siblings' slower ones
constexpr double kLeastCost = 0.03;     // of its members' traced time

// How a group compares with its siblings.
struct Standing {
  const Group* group = nullptr;
  bool crosses_hosts = false;
  bool compared = false;
  Nanos lost{};
  // Of the kind of collective that lost the most.
  Nanos worst_lost{};
  Op op = Op::kOther;
  const TransferTally* tally = nullptr;
  Nanos expected{};

  [[nodiscard]] Nanos typical() const { return tally->durations.quantile(0.5); }
};

using Standings = std::map<GroupKey, Standing>;
using Tallied = TransferTallies::value_type;

// Groups of one parallel dimension have the same size and stride, and use the same kind of link.
auto family_of(const Tallied& tallied, const Standing& standing) {
  const RankSet& members = standing.group->members;
  return std::tuple(tallied.first.op, tallied.first.size_class, members.size(),
                    members[1].value - members[0].value, standing.crosses_hosts);
}

void compare(std::span<const Tallied* const> siblings, Standings& standings) {
  const auto of_others = [&](double fraction) {
    return medians_of_others(project(
        siblings, [&](const Tallied* one) { return as_double(one->second.durations.quantile(fraction)); }));
  };
  const std::vector<double> medians = of_others(0.5);
  const std::vector<double> upper_quartiles = of_others(0.75);

  for (size_t i = 0; i < siblings.size(); ++i) {
    const auto& [kind, tally] = *siblings[i];
    Standing& standing = standings.at(kind.group);
    standing.compared = true;
    const double typical = as_double(tally.durations.quantile(0.5));
    if (typical <= kLeastSlowdown * medians[i]) continue;
    if (as_double(tally.durations.quantile(0.25)) <= kLeastGap * upper_quartiles[i]) continue;

    const Nanos lost =
        round_nanos(((1 - (medians[i] / typical)) * as_double(tally.exposed)) + as_double(tally.knock_on));
    standing.lost += lost;
    if (lost <= standing.worst_lost) continue;
    standing.worst_lost = lost;
    standing.op = kind.op;
    standing.tally = &tally;
    standing.expected = round_nanos(medians[i]);
  }
}

Standings compare_all(const Survey& survey, std::span<const GroupRow> groups, const Roster& roster) {
  Standings standings;
  for (const GroupRow& row : groups) {
    if (row.group.members.size() < 2) continue;
    standings[row.key] = {.group = &row.group,
                          .crosses_hosts = hosts_of(row.group.members, roster).size() > 1};
  }
  std::map<decltype(family_of(std::declval<Tallied>(), {})), std::vector<const Tallied*>> families;
  for (const Tallied& tallied : survey.blame.transfers) {
    const auto standing = standings.find(tallied.first.group);
    if (standing == standings.end() || tallied.second.durations.count() < kLeastCalls) continue;
    families[family_of(tallied, standing->second)].push_back(&tallied);
  }
  for (const auto& [family, siblings] : families) {
    if (siblings.size() >= 2) compare(siblings, standings);
  }
  return standings;
}

// One fault, and the slow groups that it explains.
struct Fault {
  RankSet suspects;
  std::vector<const Standing*> groups;  // costliest first
};

// Takes from `slow` the groups of the rank or host that is in most of them. Ranks that a healthy group has
// exercised on the same kind of link are not suspects.
Fault take_fault(std::vector<const Standing*>& slow, const std::set<std::pair<TraceRank, bool>>& cleared,
                 const Roster& roster) {
  using Suspect = std::pair<std::string_view, TraceRank>;  // a host and no rank, or a rank
  std::map<Suspect, std::pair<std::set<const Standing*>, std::vector<TraceRank>>> involvement;
  for (const Standing* standing : slow) {
    for (const TraceRank rank : standing->group->members.to_vector()) {
      if (cleared.contains({rank, standing->crosses_hosts})) continue;
      for (const Suspect& suspect : {Suspect("", rank), Suspect(roster.host_of(rank), kNoRank)}) {
        if (suspect == Suspect("", kNoRank)) continue;
        involvement[suspect].first.insert(standing);
        involvement[suspect].second.push_back(rank);
      }
    }
  }

  // A rank comes before a host that explains no more. Whatever ties with the winner stays a suspect.
  std::set<const Standing*> explained{slow.front()};
  std::vector<TraceRank> suspects;
  bool winner_is_rank = false;
  for (const auto& [suspect, involved] : involvement) {
    const bool is_rank = suspect.second != kNoRank;
    if (!involved.first.contains(slow.front())) continue;
    if (suspects.empty() || involved.first.size() > explained.size()) {
      std::tie(explained, suspects) = involved;
      winner_is_rank = is_rank;
    } else if (involved.first == explained && is_rank == winner_is_rank) {
      append(suspects, involved.second);
    }
  }

  Fault fault{.suspects = RankSet(std::move(suspects))};
  std::ranges::copy_if(slow, std::back_inserter(fault.groups),
                       [&](const Standing* one) { return explained.contains(one); });
  std::erase_if(slow, [&](const Standing* one) { return explained.contains(one); });
  return fault;
}

Finding report(const Fault& fault, const Roster& roster) {
  Finding finding{.kind = FindingKind::kSlowCollective, .cause = Cause::kNetwork, .layer = Layer::kNetwork};
  nlohmann::ordered_json evidence{{"suspect_ranks", fault.suspects.to_string()}};
  for (const Standing* standing : fault.groups) {
    finding.lost += standing->lost;
    evidence["groups"].push_back({{"group", standing->group->name},
                                  {"members", standing->group->members.to_string()},
                                  {"op", name_of(standing->op)},
                                  {"calls", standing->tally->durations.count()},
                                  {"transfer_seconds", seconds(standing->typical())},
                                  {"expected_seconds", seconds(standing->expected)}});
  }
  const Standing& worst = *fault.groups.front();
  const auto calls = static_cast<size_t>(worst.tally->durations.count());
  finding.confidence = confidence_from(calls - (calls / 4), calls);
  finding.evidence = evidence.dump();
  finding.summary =
      fmt::format("{} in {} takes {}, against {} in the groups like it; this cost {}", name_of(worst.op),
                  describe_group(*worst.group), format_duration(worst.typical()),
                  format_duration(worst.expected), describe_cost(finding.lost));
  finding.next_step = "Run nccl-tests between pairs of its ranks to find the slow link.";

  const std::vector<std::string> hosts = hosts_of(fault.suspects, roster);
  if (fault.suspects.size() == 1 || (hosts.size() == 1 && worst.crosses_hosts)) {
    finding.kind = FindingKind::kSlowRank;
    finding.ranks = fault.suspects;
    finding.hosts = hosts;
    finding.summary = fmt::format("{}: a slow link holds back {}; {}", describe_ranks(fault.suspects, roster),
                                  counted(std::ssize(fault.groups), "group"), finding.summary);
    finding.next_step = "Check its NIC, cable, switch port and PCIe link for errors and a lowered speed.";
  }
  return finding;
}

}  // namespace

std::vector<Finding> find_slow_groups(const Survey& survey, std::span<const GroupRow> groups,
                                      const Roster& roster) {
  const Standings standings = compare_all(survey, groups, roster);
  std::vector<const Standing*> slow;
  std::set<std::pair<TraceRank, bool>> cleared;
  for (const auto& [key, standing] : standings) {
    if (as_double(standing.lost) > kLeastCost * standing.group->size * as_double(survey.traced_time)) {
      slow.push_back(&standing);
    } else if (standing.compared && standing.lost == 0ns) {
      for (const TraceRank rank : standing.group->members.to_vector())
        cleared.emplace(rank, standing.crosses_hosts);
    }
  }
  std::ranges::stable_sort(slow, std::greater(), &Standing::lost);

  std::vector<Finding> findings;
  while (!slow.empty()) findings.push_back(report(take_fault(slow, cleared, roster), roster));
  return findings;
}

}  // namespace lockstep::diagnose
