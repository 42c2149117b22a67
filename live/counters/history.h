#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "live/counters/sample.h"

// What is kept of one rank's samples. Figures are doubles, since the sums of a peer's counts must not
// overflow.
namespace lockstep::live {

// A process's use of its host. Times are in s.
struct Usage {
  double elapsed = 0;
  double cpu = 0;
  double run_queue = 0;
  double disk_wait = 0;
  double in_calls = 0;
  double voluntary_switches = 0;
  double involuntary_switches = 0;
  double written_bytes = 0;
  double retransmits = 0;
  double port_errors = 0;

  [[nodiscard]] double share(double Usage::* time) const {
    return elapsed > 0 ? std::min(1.0, this->*time / elapsed) : 0;
  }
};

// The last second or so in which a connection was in use. It stands still while the job computes.
struct Flow {
  Connection latest;
  Nanos seen{};
  // Means, in which older samples count for less.
  double sent_rate = 0;        // bytes/s
  double retransmit_rate = 0;  // segments/s
  double backed_up_share = 0;
  double queued_bytes = 0;
  double flying_bytes = 0;
  double unread_bytes = 0;
  Nanos strained_for{};  // for how long it has been backed up much of the time
};

// Likewise for a port. Rates are per second.
struct PortLoad {
  Port latest;
  Nanos seen{};
  bool was_up = false;
  double byte_rate = 0;  // in the busier direction
  double error_rate = 0;
  double wait_rate = 0;
  Nanos erring_for{};  // for how long each sample has brought new errors
  Nanos waiting_for{};
};

class History {
 public:
  void add(Nanos now, const Sample& sample, Nanos in_calls);

  // Over about the last `span` up to the latest sample, and five minutes at most.
  [[nodiscard]] Usage usage(Nanos span) const;
  [[nodiscard]] Nanos heard() const { return heard_; }
  [[nodiscard]] ProcessState state() const { return latest_.state; }
  [[nodiscard]] const std::optional<Device>& device() const { return latest_.device; }
  [[nodiscard]] std::span<const Flow> flows() const { return flows_; }
  [[nodiscard]] std::span<const PortLoad> ports() const { return ports_; }

  [[nodiscard]] bool wrote_within(Nanos span) const { return is_within(wrote_, span); }
  // Whether segments were sent again while data of its own was waiting.
  [[nodiscard]] bool retransmitted_within(Nanos span) const { return is_within(retransmitted_, span); }
  // Whether a port counted errors, or lost its link.
  [[nodiscard]] bool port_failed_within(Nanos span) const { return is_within(port_failed_, span); }

 private:
  // The totals at even steps, in a ring for each size of step.
  static constexpr std::array<double, 3> kSteps = {0.2, 2, 25};  // s
  static constexpr size_t kMarks = 13;
  struct Marks {
    std::array<Usage, kMarks> totals;
    size_t newest = 0;
  };

  [[nodiscard]] bool is_within(std::optional<Nanos> event, Nanos span) const {
    return event && heard_ - *event <= span;
  }
  void add_process(Nanos span, const Sample& sample, Nanos in_calls);
  void add_network(const Network& network);
  void add_port(const Port& port);

  bool is_started_ = false;
  Nanos heard_{};
  Sample latest_;  // with the latest device, and no network
  Nanos in_calls_{};
  Usage total_;
  std::array<Marks, kSteps.size()> marks_;

  Nanos network_heard_{};
  std::optional<int64_t> retransmits_;
  std::vector<Flow> flows_;
  std::vector<PortLoad> ports_;

  std::optional<Nanos> wrote_;
  std::optional<Nanos> retransmitted_;
  std::optional<Nanos> port_failed_;
};

using JobHistory = std::map<TraceRank, History>;

// For evidence.
inline int64_t whole(double count) {
  return std::llround(std::min(count, static_cast<double>(kLargestCount)));
}
inline double rounded(double figure) { return std::round(1000 * figure) / 1000; }

}  // namespace lockstep::live
