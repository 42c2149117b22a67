#include "stages/diagnose/wording.h"

#include <fmt/format.h>

#include "core/algorithms.h"
#include "core/text.h"

namespace lockstep::diagnose {

std::vector<std::string> hosts_of(const RankSet& ranks, const Roster& roster) {
  std::vector<std::string> hosts;
  for (const TraceRank rank : ranks.to_vector()) {
    if (const std::string_view host = roster.host_of(rank); !host.empty()) hosts.emplace_back(host);
  }
  sort_unique(hosts);
  return hosts;
}

void name_culprits(Finding& finding, RankSet ranks, const Roster& roster) {
  finding.hosts = hosts_of(ranks, roster);
  finding.devices = project(ranks.to_vector(), [&](TraceRank rank) { return roster.device_of(rank); });
  if (std::ranges::count(finding.devices, kNoDevice) == ranks.size()) finding.devices.clear();
  finding.ranks = std::move(ranks);
}

std::string describe_ranks(const RankSet& ranks, const Roster& roster) {
  constexpr size_t kHostsShown = 3;
  const std::vector<std::string> hosts = hosts_of(ranks, roster);
  const std::span shown = std::span(hosts).first(std::min(hosts.size(), kHostsShown));
  std::string text = fmt::format("{} {}{}{}", ranks.size() == 1 ? "rank" : "ranks", ranks.to_string(),
                                 hosts.empty() ? "" : " on ", fmt::join(shown, ", "));
  if (shown.size() < hosts.size())
    text += " and " + counted(std::ssize(hosts) - std::ssize(shown), "more host");
  if (ranks.size() != 1) return text;

  std::vector<std::string> details;
  if (const DeviceIndex device = roster.device_of(ranks[0]); device != kNoDevice)
    details.push_back(fmt::format("device {}", device.value));
  if (roster.replica_size > 0)
    details.push_back(fmt::format("rank {} of replica {}", ranks[0].value % roster.replica_size,
                                  roster.replica_of(ranks[0])));
  return details.empty() ? text : fmt::format("{} ({})", text, fmt::join(details, "; "));
}

std::string describe_group(const Group& group) {
  const std::string& label =
      group.description.empty() || group.description == "undefined" ? group.name : group.description;
  if (group.members.empty()) return "group " + label;
  if (label.empty()) return "the group of ranks " + group.members.to_string();
  return fmt::format("group {} (ranks {})", label, group.members.to_string());
}

std::string describe_cost(Nanos lost) {
  if (lost >= 1h) return fmt::format("{:.1f} rank-hours", seconds(lost) / 3600);
  if (lost >= 1min) return fmt::format("{:.1f} rank-minutes", seconds(lost) / 60);
  return fmt::format("{:.3g} rank-seconds", seconds(lost));
}

double confidence_from(size_t agreeing, size_t samples) {
  constexpr double kEnoughSamples = 5;
  const auto count = static_cast<double>(samples);
  const double confidence =
      (static_cast<double>(agreeing) + 1) / (count + 2) * std::min(1.0, count / kEnoughSamples);
  return std::min(0.99, std::round(100 * confidence) / 100);
}

}  // namespace lockstep::diagnose
