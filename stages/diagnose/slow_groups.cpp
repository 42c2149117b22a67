#include "stages/diagnose/slow_groups.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "core/text.h"
#include "stages/diagnose/onset.h"
#include "stages/diagnose/standings.h"
#include "stages/diagnose/wording.h"

namespace lockstep::diagnose {
namespace {

constexpr double kLeastCost = 0.03;  // of the traced time of the costliest group's members
constexpr ByteCount kTestsBandwidth{1 << 20};
constexpr size_t kGroupsListed = 16;

// One fault, and the slow groups that it explains.
struct Fault {
  RankSet suspects;
  size_t places = 0;                    // how many ranks or hosts explain those groups equally well
  std::vector<const Standing*> groups;  // costliest first
  Nanos lost{};
};

class Locator {
 public:
  Locator(std::span<const Standing> standings, const Roster& roster) : hosts_(link_hosts(roster)) {
    std::map<std::pair<TraceRank, bool>, ByteCount> proven;
    for (const Standing& standing : standings) {
      if (standing.worst) slow_.push_back(&standing);
      if (!standing.proven_size) continue;
      for (const TraceRank rank : standing.group->members.to_vector()) {
        ByteCount& size = proven.try_emplace({rank, standing.is_local()}, kUnknownSize).first->second;
        size = std::max(size, *standing.proven_size);
      }
    }
    std::ranges::stable_sort(slow_, std::greater(), &Standing::lost);

    // A rank is cleared by a healthy group on the same kind of link, whose messages are large enough to tell.
    for (const Standing* standing : slow_) {
      const ByteCount size = standing->worst->tally->size;
      const ByteCount telling =
          size == kUnknownSize ? size : std::min(kTestsBandwidth, ByteCount(size.value / 8));
      for (const TraceRank rank : standing->group->members.to_vector()) {
        const auto proof = proven.find({rank, standing->is_local()});
        if (proof != proven.end() && proof->second >= telling) continue;
        involve({"", rank}, standing, rank);
        if (standing->crosses_hosts() && rank.index() < hosts_.size() && !hosts_[rank.index()].empty())
          involve({hosts_[rank.index()], kNoRank}, standing, rank);
      }
    }
  }

  // For each group that is left, costliest first, the rank or host that explains it and most others.
  std::vector<Fault> locate() && {
    std::vector<Fault> faults;
    for (const Standing* standing : slow_) {
      if (!explained_.contains(standing)) faults.push_back(explain(standing));
    }
    return faults;
  }

 private:
  using Place = std::pair<std::string_view, TraceRank>;  // a host and no rank, or a rank

  void involve(const Place& place, const Standing* standing, TraceRank rank) {
    groups_at_[place][standing].push_back(rank);
    places_of_[standing].insert(place);
  }

  // A rank comes before a host that explains no more. Whatever ties with the winner stays a suspect.
  Fault explain(const Standing* costliest) {
    std::set<const Standing*> best{costliest};
    std::vector<TraceRank> suspects;
    Fault fault;
    size_t most = 0;
    bool winner_is_rank = false;
    for (const Place& place : places_of_[costliest]) {
      std::set<const Standing*> groups;
      std::vector<TraceRank> ranks;
      for (const auto& [standing, members] : groups_at_[place]) {
        if (explained_.contains(standing)) continue;
        groups.insert(standing);
        append(ranks, members);
      }
      const bool is_rank = place.second != kNoRank;
      if (fault.places == 0 || groups.size() > most) {
        most = groups.size();
        best = std::move(groups);
        suspects = std::move(ranks);
        fault.places = 1;
        winner_is_rank = is_rank;
      } else if (groups.size() == most && is_rank == winner_is_rank) {
        best.merge(groups);
        append(suspects, std::move(ranks));
        ++fault.places;
      }
    }

    fault.suspects = RankSet(std::move(suspects));
    fault.groups.assign(best.begin(), best.end());
    std::ranges::stable_sort(fault.groups, std::greater(), &Standing::lost);
    for (const Standing* standing : best) fault.lost += standing->lost;
    explained_.merge(best);
    return fault;
  }

  std::vector<std::string> hosts_;
  std::vector<const Standing*> slow_;
  std::map<Place, std::map<const Standing*, std::vector<TraceRank>>> groups_at_;
  std::map<const Standing*, std::set<Place>> places_of_;
  std::set<const Standing*> explained_;
};

std::string note_onset_of(const Standing& standing, const Survey& survey, nlohmann::ordered_json& evidence) {
  if (!standing.worst->since) return {};
  const RankProfile& member = survey.profile_of(standing.group->members[0]);
  const auto step = std::ranges::lower_bound(member.steps, *standing.worst->since, {}, &StepRow::step);
  return step == member.steps.end() ? "" : note_onset(member, *step, survey, evidence);
}

Finding report(const Fault& fault, const Survey& survey, const Roster& roster) {
  Finding finding{.kind = FindingKind::kSlowCollective,
                  .cause = Cause::kNetwork,
                  .layer = Layer::kNetwork,
                  .lost = fault.lost};
  // If it could be anyone, it is the fabric.
  const bool is_anyone = fault.places > 1 && fault.suspects.size() == roster.world_size;
  name_culprits(finding, is_anyone ? RankSet() : fault.suspects, roster);
  nlohmann::ordered_json evidence{{"suspect_ranks", fault.suspects.to_string()},
                                  {"tie", fault.places > 1},
                                  {"slow_groups", fault.groups.size()}};
  for (const Standing* standing :
       std::span(fault.groups).first(std::min(fault.groups.size(), kGroupsListed))) {
    evidence["groups"].push_back({{"group", standing->group->name},
                                  {"members", standing->group->members.to_string()},
                                  {"op", name_of(standing->worst->op)},
                                  {"calls", standing->worst->tally->durations.count()},
                                  {"transfer_seconds", seconds(standing->worst->typical)},
                                  {"expected_seconds", seconds(standing->worst->expected)}});
  }

  const Standing& costliest = *fault.groups.front();
  const SlowTransfers& worst = *costliest.worst;
  const auto calls = static_cast<size_t>(worst.tally->durations.count());
  finding.confidence = confidence_from(calls - (calls / 4), calls);
  finding.summary = fmt::format("{} in {} takes {}, against {} {}{}; this cost {}", name_of(worst.op),
                                describe_group(*costliest.group), format_duration(worst.typical),
                                format_duration(worst.expected),
                                worst.against_own_past ? "before" : "in the groups like it",
                                note_onset_of(costliest, survey, evidence), describe_cost(finding.lost));
  finding.next_step = "Run nccl-tests between pairs of its ranks to find the slow link.";
  if (fault.places == 1) {
    finding.kind = FindingKind::kSlowRank;
    finding.summary = fmt::format("{}: a slow link holds back {}; {}", describe_ranks(fault.suspects, roster),
                                  counted(std::ssize(fault.groups), "group"), finding.summary);
    finding.next_step = "Check its NIC, cable, switch port and PCIe link for errors and a lowered speed.";
  } else if (fault.places > 1 && !is_anyone) {
    finding.summary = fmt::format("a slow link is at one of {}, which the timings cannot separate; {}",
                                  describe_ranks(fault.suspects, roster), finding.summary);
  }
  finding.evidence = json_line(evidence);
  return finding;
}

}  // namespace

std::vector<Finding> find_slow_groups(const Survey& survey, std::span<const GroupRow> groups,
                                      bool has_culprits, const Roster& roster) {
  const std::vector<Standing> standings = compare_groups(survey, groups, roster);
  std::vector<Finding> findings;
  for (const Fault& fault : Locator(standings, roster).locate()) {
    // In a group that was inferred too small, waiting for the rest of it passes for transfer.
    const bool is_doubtful =
        fault.groups.front()->inferred && (fault.places == 0 || (fault.places > 1 && has_culprits));
    if (!is_doubtful && as_double(fault.lost) >
                            kLeastCost * fault.groups.front()->group->size * as_double(survey.traced_time))
      findings.push_back(report(fault, survey, roster));
  }
  return findings;
}

}  // namespace lockstep::diagnose
