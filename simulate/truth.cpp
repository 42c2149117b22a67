#include "simulate/truth.h"

#include <nlohmann/json.hpp>

#include <set>

namespace lockstep::simulate {
namespace {

using Json = nlohmann::ordered_json;

std::set<int> numbers(const std::vector<Rank>& ranks) {
  std::set<int> numbers;
  for (const Rank rank : ranks) numbers.insert(rank.value);
  return numbers;
}

std::vector<Rank> afflicted(const Fault& fault, const Layout& layout) {
  std::vector<Rank> ranks = layout.ranks_of(fault.target);
  if (fault.kind == FaultKind::kNetwork)
    std::erase_if(ranks, [&](Rank rank) { return layout.network_links(rank).empty(); });
  return ranks;
}

// The ranks that use the same links as some culprit, so that no timing can tell them from it.
std::set<int> indistinguishable(const std::vector<Rank>& culprits, const Layout& layout) {
  std::set<std::vector<LinkId>> slowed;
  for (const Rank culprit : culprits) slowed.insert(layout.network_links(culprit));
  std::set<int> ranks;
  for (const Rank rank : layout.ranks())
    if (slowed.contains(layout.network_links(rank))) ranks.insert(rank.value);
  return ranks;
}

Json describe(const Fault& fault, const std::vector<Site>& sites, const Layout& layout) {
  const FaultNames& names = names_of(fault.kind);
  const std::vector<Rank> ranks = afflicted(fault, layout);
  Json json{{"fault", names.truth},    {"kind", names.finding_kind}, {"cause", names.finding_cause},
            {"ranks", numbers(ranks)}, {"size", fault.size},         {"first_step", fault.first_step.value}};
  if (fault.kind == FaultKind::kNetwork) json["indistinguishable"] = indistinguishable(ranks, layout);
  if (fault.kind == FaultKind::kFlap) {
    const Group& group = layout.group(sites.front().rank, sites.front().axis);
    json["group"] = {{"name", group.name}, {"ranks", numbers(group.members)}};
  }
  std::set<int> steps;
  for (const Site& site : sites) steps.insert(site.step.value);
  if (!steps.empty()) json["steps"] = steps;
  return json;
}

Json describe(const Job& job) {
  return {{"ranks", job.ranks()},  {"tp", job.tensor}, {"pp", job.pipeline},
          {"dp", job.data},        {"ep", job.expert}, {"ranks_per_host", job.ranks_per_host},
          {"serving", job.serving}};
}

}  // namespace

std::string truth_line(const std::string& run, const Layout& layout,
                       const std::vector<std::vector<Site>>& sites) {
  const Job& job = layout.job();
  Json faults = Json::array();
  std::set<int> culprits;
  std::string_view name = "none";
  double size = 0;
  for (size_t index = 0; index < job.faults.size(); ++index) {
    const Fault& fault = job.faults[index];
    faults.push_back(describe(fault, sites[index], layout));
    // One stretched collective does not show whose link it was.
    if (fault.kind != FaultKind::kFlap) culprits.merge(numbers(afflicted(fault, layout)));
    name = index == 0 || name == names_of(fault.kind).truth ? names_of(fault.kind).truth : "several";
    size = std::max(size, fault.size);
  }
  const Json line{{"run", run},       {"fault", name},           {"culprits", culprits}, {"size", size},
                  {"faults", faults}, {"layout", describe(job)}, {"seed", job.seed}};
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

bool is_truth_line(const std::string& line) {
  const Json json = Json::parse(line, nullptr, false);
  return json.contains("run") && json.contains("culprits");
}

}  // namespace lockstep::simulate
