#include "live/counters/layers.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "core/statistics.h"

namespace lockstep::live {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kRanksShown = 8;
constexpr size_t kPeersCompared = 64;

// NVML's nvmlClocksEventReason bits. A healthy GPU under load is at its power cap much of the time, so the
// reasons that are no fault count only if its clock is below its peers'.
struct ThrottleReason {
  uint64_t bit;
  std::string_view name;
  bool is_fault;
};
constexpr uint64_t kIdle = 0x1;
constexpr std::array kThrottleReasons = {
    ThrottleReason{0x2, "a clock setting", false}, ThrottleReason{0x4, "its power cap", false},
    ThrottleReason{0x8, "a hardware slowdown", true}, ThrottleReason{0x20 | 0x40, "its temperature", true},
    ThrottleReason{0x80, "a power brake", true}};

std::vector<std::string_view> throttle_reasons(const Device& device) {
  std::vector<std::string_view> names;
  for (const ThrottleReason& reason : kThrottleReasons) {
    if ((device.throttle_reasons & reason.bit) != 0) names.push_back(reason.name);
  }
  return names;
}

bool is_at_work(const Device& device) { return (device.throttle_reasons & kIdle) == 0; }
bool has_failed(const PortLoad& port) { return port.was_up && !port.latest.is_up; }

Json describe(const Device& device) {
  return {{"clock_mhz", device.clock_mhz},
          {"most_clock_mhz", device.most_clock_mhz},
          {"throttled_by", throttle_reasons(device)},
          {"pcie_width", device.pcie_width},
          {"pcie_most_width", device.pcie_most_width},
          {"pcie_generation", device.pcie_generation},
          {"pcie_most_generation", device.pcie_most_generation},
          {"pcie_sent_bytes_per_s", device.pcie_sent_rate},
          {"pcie_received_bytes_per_s", device.pcie_received_rate},
          {"unresponsive", device.is_unresponsive}};
}

Json describe(TraceRank rank, const History& history, Nanos span) {
  const Usage usage = history.usage(span);
  int64_t queued = 0;
  int64_t unread = 0;
  for (const Flow& flow : history.flows()) {
    if (history.heard() - flow.seen > 1s) continue;
    queued += flow.latest.queued_bytes;
    unread += flow.latest.unread_bytes;
  }
  Json counters{{"rank", rank.value},
                {"state", name_of(history.state())},
                {"span_s", rounded(usage.elapsed)},
                {"cpu_s", rounded(usage.cpu)},
                {"run_queue_s", rounded(usage.run_queue)},
                {"disk_wait_s", rounded(usage.disk_wait)},
                {"voluntary_switches", whole(usage.voluntary_switches)},
                {"involuntary_switches", whole(usage.involuntary_switches)},
                {"written_bytes", whole(usage.written_bytes)},
                {"tcp_retransmits", whole(usage.retransmits)},
                {"tcp_queued_bytes", queued},
                {"tcp_unread_bytes", unread},
                {"port_errors", whole(usage.port_errors)}};
  for (const PortLoad& port : history.ports()) {
    if (has_failed(port)) counters["ports_down"].push_back(port.latest.name);
  }
  if (history.device()) counters["device"] = describe(*history.device());
  return counters;
}

// The medians of the ranks that are not accused.
struct Peers {
  double cpu_share = 0;
  double run_queue_share = 0;
  double disk_wait_share = 0;
  double clock_mhz = 0;  // of GPUs at work; 0 if there is none

  static Peers of(const RankSet& culprits, const JobHistory& job, Nanos span) {
    std::vector<Usage> usages;
    std::vector<double> clocks;
    for (const auto& [rank, history] : job) {
      if (usages.size() == kPeersCompared) break;
      if (culprits.contains(rank)) continue;
      usages.push_back(history.usage(span));
      if (history.device() && is_at_work(*history.device())) clocks.push_back(history.device()->clock_mhz);
    }
    if (usages.empty()) return {};
    const auto usual = [&](double Usage::* time) {
      return median(project(usages, [&](const Usage& usage) { return usage.share(time); }));
    };
    return {.cpu_share = usual(&Usage::cpu),
            .run_queue_share = usual(&Usage::run_queue),
            .disk_wait_share = usual(&Usage::disk_wait),
            .clock_mhz = clocks.empty() ? 0 : median(std::move(clocks))};
  }
};

// What the counters add to a finding.
struct Reading {
  Layer layer;
  std::optional<Cause> cause;
  std::string remark;
  std::string_view next_step;

  void apply_to(Finding& finding) const {
    finding.layer = layer;
    finding.cause = cause.value_or(finding.cause);
    if (finding.summary.ends_with('.')) finding.summary.pop_back();
    finding.summary += fmt::format("; {}.", remark);
    if (!next_step.empty()) finding.next_step = next_step;
  }
};

std::optional<Reading> read_host(const Usage& usage, const Peers& peers) {
  constexpr double kLeastShare = 0.2;
  constexpr double kContrast = 3;
  // On a crowded host, a rank that merely has more to do also queues more. It uses more CPU too, though.
  constexpr double kMostExtraCpu = 1.25;
  const double queued = usage.share(&Usage::run_queue);
  if (queued >= std::max(kLeastShare, kContrast * peers.run_queue_share) &&
      usage.share(&Usage::cpu) <= kMostExtraCpu * peers.cpu_share)
    return Reading{
        Layer::kHost, Cause::kHost, fmt::format("it waits for a core {:.0f}% of the time", 100 * queued),
        "Look for other processes on its cores, and check its CPU binding and its cgroup's quota."};
  const double on_disk = usage.share(&Usage::disk_wait);
  if (on_disk >= std::max(kLeastShare, kContrast * peers.disk_wait_share))
    return Reading{Layer::kHost, Cause::kHost,
                   fmt::format("it is in disk wait {:.0f}% of the time", 100 * on_disk),
                   "Check its host's disks, network file systems and swapping."};
  return std::nullopt;
}

std::optional<Reading> read_lost_device(const History& history) {
  if (!history.device() || !history.device()->is_unresponsive) return std::nullopt;
  return Reading{Layer::kDevice, std::nullopt, "the GPU's driver does not answer",
                 "Look for Xid errors in the host's kernel log, and drain the node."};
}

std::optional<Reading> read_device(const Device& device, const Peers& peers) {
  constexpr double kLeastClockShare = 0.9;
  const bool is_faulty = std::ranges::any_of(kThrottleReasons, [&](const ThrottleReason& reason) {
    return reason.is_fault && (device.throttle_reasons & reason.bit) != 0;
  });
  // An idle GPU lowers its clock and its PCIe generation to save power.
  if (is_faulty ||
      (is_at_work(device) && device.clock_mhz > 0 && device.clock_mhz < kLeastClockShare * peers.clock_mhz)) {
    const std::vector<std::string_view> reasons = throttle_reasons(device);
    return Reading{Layer::kDevice, std::nullopt,
                   fmt::format("its GPU runs at {} of {} MHz{}{}", device.clock_mhz, device.most_clock_mhz,
                               reasons.empty() ? "" : ", held back by ", fmt::join(reasons, " and ")),
                   "Check the GPU's cooling, power limit and clock settings with nvidia-smi -q."};
  }
  const auto is_below = [](int32_t figure, int32_t most) { return figure > 0 && figure < most; };
  if (is_below(device.pcie_width, device.pcie_most_width) ||
      (is_at_work(device) && is_below(device.pcie_generation, device.pcie_most_generation)))
    return Reading{Layer::kDevice, std::nullopt,
                   fmt::format("its GPU's PCIe link is generation {} x{}, and could be generation {} x{}",
                               device.pcie_generation, device.pcie_width, device.pcie_most_generation,
                               device.pcie_most_width),
                   "Reseat the GPU, and look for PCIe errors in the host's kernel log."};
  return std::nullopt;
}

Reading read_without_device(const Usage& usage) {
  // Some libraries spin while they wait, so time in calls counts as neither work nor sleep.
  const double in_calls = usage.share(&Usage::in_calls);
  const double runnable = usage.share(&Usage::cpu) + usage.share(&Usage::run_queue);
  if (runnable - in_calls >= 0.5 * (1 - in_calls))
    return {Layer::kHost, std::nullopt, "it spends that time on the CPU",
            "Profile the process, and compare its input and its host's CPU clock with its peers'."};
  return {Layer::kApplication, std::nullopt, "it sleeps for most of that time",
          "Take stack dumps of the process to see what it waits for."};
}

std::optional<Reading> read_slow_rank(const Finding& finding, const History& history, const Peers& peers,
                                      Nanos span) {
  const Usage usage = history.usage(span);
  if (history.state() == ProcessState::kUnknown || usage.elapsed == 0) return std::nullopt;
  if (auto reading = read_lost_device(history)) return reading;
  if (auto reading = history.device() ? read_device(*history.device(), peers) : std::nullopt) return reading;
  if (auto reading = read_host(usage, peers)) return reading;
  if (history.device() || !finding.devices.empty()) return std::nullopt;
  return read_without_device(usage);
}

std::optional<Reading> read_network(TraceRank rank, const History& history, Nanos span) {
  constexpr std::string_view kNextStep =
      "Check that host's NIC, cable and switch port, and the route to its peers.";
  const auto reading = [&](std::string_view what) {
    return Reading{Layer::kNetwork, std::nullopt, fmt::format("rank {} {}", rank.value, what), kNextStep};
  };
  if (const auto port = std::ranges::find_if(history.ports(), has_failed); port != history.ports().end())
    return reading("has lost the link of port " + port->latest.name);
  if (history.port_failed_within(span)) return reading("has new errors on a port");
  // TCP doubles its pause each time, so one that keeps trying has tried in the later part of the span.
  if (history.retransmitted_within(span * 2 / 3)) return reading("keeps sending TCP segments again");
  return std::nullopt;
}

// Of a hang that the calls blame on nobody. Returns the ranks that show it.
std::vector<TraceRank> explain_stall(Finding& finding, const JobHistory& job, Nanos span) {
  std::vector<TraceRank> witnesses;
  std::optional<Reading> best;
  bool is_best_down = false;
  for (const auto& [rank, history] : job) {
    std::optional<Reading> reading = read_lost_device(history);
    if (reading) reading->remark += fmt::format(" on rank {}", rank.value);
    // All peers of a broken link retransmit, so the rank that has the link says most.
    const bool is_down = reading || std::ranges::any_of(history.ports(), has_failed);
    if (!reading) reading = read_network(rank, history, span);
    if (!reading) continue;
    witnesses.insert(is_down ? witnesses.begin() : witnesses.end(), rank);
    if (best && (is_best_down || !is_down)) continue;
    best = std::move(reading);
    is_best_down = is_down;
  }
  best.value_or(Reading{Layer::kLibrary, std::nullopt, "no port or connection shows a fault", ""})
      .apply_to(finding);
  return witnesses;
}

}  // namespace

void explain_with_counters(Finding& finding, const JobHistory& job, Nanos span) {
  std::vector<TraceRank> shown = finding.ranks.to_vector();
  std::erase_if(shown, [&](TraceRank rank) { return !job.contains(rank); });

  if (finding.kind == FindingKind::kHang && finding.cause == Cause::kStalled && finding.ranks.empty()) {
    if (!job.empty()) shown = explain_stall(finding, job, span);
  } else if (finding.kind == FindingKind::kHang && !shown.empty()) {
    if (const auto reading = read_lost_device(job.at(shown.front()))) reading->apply_to(finding);
  } else if (finding.kind == FindingKind::kSlowRank && finding.cause == Cause::kCompute && !shown.empty()) {
    const Peers peers = Peers::of(finding.ranks, job, span);
    if (const auto reading = read_slow_rank(finding, job.at(shown.front()), peers, span))
      reading->apply_to(finding);
  }
  if (shown.empty()) return;

  Json evidence = Json::parse(finding.evidence, nullptr, false);
  if (!evidence.is_object()) evidence = Json::object();
  Json& counters = evidence["counters"] = Json::array();
  for (const TraceRank rank : std::span(shown).first(std::min(shown.size(), kRanksShown)))
    counters.push_back(describe(rank, job.at(rank), span));
  finding.evidence = json_line(evidence);
}

}  // namespace lockstep::live
