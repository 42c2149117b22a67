// Compares each busy port with the ports of the same name on the job's other hosts.

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <unordered_set>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "core/statistics.h"
#include "live/counters/slow_links.h"

namespace lockstep::live {
namespace {

constexpr size_t kLeastHosts = 3;
constexpr Nanos kLasting = 3s;
constexpr double kContrast = 10;
// A port with less of its rate in use does not hold the job back; it may be the host's management port.
constexpr double kLeastUse = 0.02;
constexpr double kLeastUseOfLowRate = 0.1;
constexpr double kLeastErrorRate = 10;
// A tick's length is the vendor's choice. Healthy ports count some.
constexpr double kLeastWaitRate = 1e7;

struct HostPort {
  std::string_view host;
  const PortLoad* load = nullptr;
};

struct Figures {
  double rate_mbps = 0;
  double error_rate = 0;
  double wait_rate = 0;
};

Figures usual_figures(std::span<const HostPort> ports) {
  const auto median_of = [&](auto figure) {
    return median(
        project(ports, [&](const HostPort& port) { return static_cast<double>(figure(*port.load)); }));
  };
  return {.rate_mbps = median_of([](const PortLoad& load) { return load.latest.rate_mbps; }),
          .error_rate = median_of([](const PortLoad& load) { return load.error_rate; }),
          .wait_rate = median_of([](const PortLoad& load) { return load.wait_rate; })};
}

// Without its ranks.
std::optional<SlowLink> judge(const PortLoad& load, const Figures& usual) {
  constexpr double kBytesPerMegabit = 125'000;
  const Port& port = load.latest;
  const auto rate = static_cast<double>(port.rate_mbps);
  if (rate == 0 || load.byte_rate < kLeastUse * rate * kBytesPerMegabit) return std::nullopt;

  SlowLink link;
  if (rate < 0.9 * usual.rate_mbps && load.byte_rate >= kLeastUseOfLowRate * rate * kBytesPerMegabit) {
    link = {.confidence = 0.9,
            .excess_share = 1 - (rate / usual.rate_mbps),
            .symptom = fmt::format("port {} runs at {:g} Gb/s, and its peers at {:g}", port.name, rate / 1000,
                                   usual.rate_mbps / 1000)};
  } else if (load.erring_for >= kLasting &&
             load.error_rate >= std::max(kLeastErrorRate, kContrast * usual.error_rate)) {
    link = {.confidence = 0.8,
            .symptom = fmt::format("port {} counts {:.0f} errors a second", port.name, load.error_rate)};
  } else if (port.is_infiniband && load.waiting_for >= kLasting &&
             load.wait_rate >= std::max(kLeastWaitRate, kContrast * usual.wait_rate)) {
    link = {
        .confidence = 0.6,
        .symptom = fmt::format(
            "port {} waits for credit far longer than its peers; the cause may lie further along its path",
            port.name)};
  } else {
    return std::nullopt;
  }
  link.evidence = json_line(nlohmann::json{{"port", port.name},
                                           {"bytes_per_s", whole(load.byte_rate)},
                                           {"rate_mbps", port.rate_mbps},
                                           {"usual_rate_mbps", usual.rate_mbps},
                                           {"errors_per_s", rounded(load.error_rate)},
                                           {"usual_errors_per_s", rounded(usual.error_rate)},
                                           {"transmit_waits_per_s", whole(load.wait_rate)},
                                           {"usual_transmit_waits_per_s", whole(usual.wait_rate)}});
  return link;
}

// A host's ranks all see the same ports, so its first speaks for it.
std::map<std::string_view, std::vector<HostPort>> ports_by_name(const JobHistory& job, const Roster& roster,
                                                                Nanos now) {
  std::map<std::string_view, std::vector<HostPort>> ports;
  std::unordered_set<std::string_view> hosts;
  for (const auto& [rank, history] : job) {
    const std::string_view host = roster.host_of(rank);
    if (history.ports().empty() || host.empty() || !hosts.insert(host).second) continue;
    for (const PortLoad& load : history.ports()) {
      if (now - load.seen <= kLongestIdleLink) ports[load.latest.name].push_back({host, &load});
    }
  }
  return ports;
}

}  // namespace

std::vector<SlowLink> find_slow_ports(const JobHistory& job, const Roster& roster, Nanos now) {
  std::map<std::string_view, SlowLink> by_host;
  for (const auto& [name, ports] : ports_by_name(job, roster, now)) {
    if (ports.size() < kLeastHosts) continue;
    const Figures usual = usual_figures(ports);
    std::map<std::string_view, SlowLink> odd;
    for (const HostPort& port : ports) {
      if (std::optional<SlowLink> link = judge(*port.load, usual)) odd.emplace(port.host, std::move(*link));
    }
    if (odd.size() <= most_slow_links(ports.size())) by_host.merge(odd);
  }
  if (by_host.empty()) return {};

  std::map<std::string_view, std::vector<TraceRank>> ranks;
  for (const auto& [rank, host] : roster.hosts) {
    if (by_host.contains(host)) ranks[host].push_back(rank);
  }
  std::vector<SlowLink> links;
  for (auto& [host, link] : by_host) {
    link.ranks = RankSet(std::move(ranks[host]));
    links.push_back(std::move(link));
  }
  return links;
}

}  // namespace lockstep::live
