// Open MPI takes the last rule whose group size, and then whose message size, is not above the call's, or
// else the first. So each rule is fenced in by rules for algorithm 0, which is the default.

#include "tuning/collectives/rules.h"

#include <fmt/core.h>

#include "core/text.h"
#include "probes/mpi_tuner/algorithms.h"

namespace lockstep::tuning::collectives {
namespace {

namespace mpi = probes::mpi_tuner;

using MethodsByBytes = std::map<uint64_t, mpi::Method>;
using MethodsByRanks = std::map<int64_t, MethodsByBytes>;

int number_of(const Finding& finding, const std::string& knob) {
  const auto found = finding.choice.find(knob);
  return found == finding.choice.end() ? 0 : static_cast<int>(parse_integer(found->second).value_or(0));
}

// Rules cannot tell groups of one size apart. The slowest speaks for them, unless they span different numbers
// of hosts, where one's choice says nothing of another's.
std::vector<const Finding*> speakers(const std::vector<Finding>& findings,
                                     const mpi::Collective& collective) {
  std::map<std::pair<int, int>, std::vector<const Finding*>> alike;
  for (const Finding& finding : findings) {
    const probes::tuner::CallClass& calls = finding.calls;
    if (calls.library == mpi::kLibraryName && calls.operation == collective.operation)
      alike[{calls.ranks, calls.size_class}].push_back(&finding);
  }
  std::vector<const Finding*> chosen;
  for (const auto& [key, groups] : alike) {
    const Finding* slowest =
        std::ranges::max(groups, {}, [](const Finding* group) { return group->record.default_seconds; });
    const auto is_like = [&](const Finding* group) { return group->calls.hosts == slowest->calls.hosts; };
    if (!slowest->choice.empty() && std::ranges::all_of(groups, is_like)) chosen.push_back(slowest);
  }
  return chosen;
}

void add_cautions(std::set<std::string>& cautions, const mpi::Collective& collective,
                  const mpi::Algorithm& algorithm, const mpi::Method& method) {
  if (algorithm.has(mpi::kReorders))
    cautions.insert(fmt::format("{} has an operation that does not commute", collective.operation));
  if (&collective == &mpi::kAllReduce && algorithm.has(mpi::kReorders))
    cautions.insert("all_reduce has a datatype whose true lower bound is not 0");
  if (&collective == &mpi::kBroadcast && (algorithm.has(mpi::kSplits) || method.segment_bytes != 0))
    cautions.insert("members of a broadcast pass different datatypes");
  if (&collective == &mpi::kAllGather || &collective == &mpi::kAllToAll) {
    cautions.insert(
        fmt::format("{} in place is given send arguments that are invalid or differ between members",
                    collective.operation));
  }
}

std::string text_of(const mpi::Collective& collective, const MethodsByRanks& groups) {
  std::string text =
      fmt::format("{} # {}\n{} # group sizes\n", collective.number, collective.name, groups.size());
  for (const auto& [ranks, methods] : groups) {
    text += fmt::format("  {} # ranks or more\n  {} # rules: bytes or more, algorithm, fan-out, segment\n",
                        ranks, methods.size());
    for (const auto& [bytes, method] : methods)
      text += fmt::format("    {} {} {} {}\n", bytes, method.algorithm, method.fan_out, method.segment_bytes);
  }
  return text;
}

}  // namespace

Rules make_rules(const std::vector<Finding>& findings) {
  const MethodsByBytes untuned{{0, {}}};
  Rules rules;
  std::string body;
  int collectives = 0;
  for (const mpi::Collective* collective : mpi::kCollectives) {
    MethodsByRanks groups{{1, untuned}};
    for (const Finding* finding : speakers(findings, *collective)) {
      const mpi::Algorithm& algorithm = *collective->find(finding->choice.at(mpi::kAlgorithmKnob));
      const mpi::Method method{algorithm.number, number_of(*finding, mpi::kFanOutKnob),
                               number_of(*finding, mpi::kSegmentKnob)};
      add_cautions(rules.cautions, *collective, algorithm, method);
      groups.try_emplace(int64_t{finding->calls.ranks} + 1, untuned);
      MethodsByBytes& methods = groups.try_emplace(finding->calls.ranks, untuned).first->second;
      methods[probes::tuner::fewest_bytes_in(finding->calls.size_class)] = method;
      methods.try_emplace(static_cast<uint64_t>(probes::tuner::most_bytes_in(finding->calls.size_class)) + 1);
    }
    if (groups.size() == 1) continue;
    ++collectives;
    body += text_of(*collective, groups);
  }
  if (collectives == 0) return {};
  rules.text = "# Written by lockstep tune, for Open MPI 4.1.\n";
  for (const std::string& caution : rules.cautions) rules.text += fmt::format("# Unsafe if {}.\n", caution);
  rules.text += fmt::format("{} # collectives\n{}", collectives, body);
  return rules;
}

}  // namespace lockstep::tuning::collectives
