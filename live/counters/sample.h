#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/enum_names.h"
#include "core/units.h"

// What the system says of one rank's process at one moment. Counters run from any start, so only their
// differences mean anything, and a lost sample loses nothing.
namespace lockstep::live {

enum class ProcessState : uint8_t { kUnknown, kRunning, kSleeping, kInDiskWait, kStopped, kGone };
constexpr auto spellings(ProcessState) {
  return spelled("unknown", "running", "sleeping", "in_disk_wait", "stopped", "gone");
}

// A network interface of the rank's namespace, or an InfiniBand port of its host.
struct Port {
  std::string name;  // "eth0", "mlx5_0/1"
  bool is_infiniband = false;
  bool is_up = false;
  int64_t rate_mbps = 0;  // as negotiated; 0 if unknown
  int64_t sent_bytes = 0;
  int64_t received_bytes = 0;
  int64_t errors = 0;
  int64_t link_downs = 0;
  // InfiniBand: ticks with data to send and no credit. Otherwise: times that a shaper held a packet back.
  int64_t transmit_waits = 0;

  bool operator==(const Port&) const = default;
};

// The rank's end of one TCP connection. Where the kernel shows only its queues, the rest is 0.
struct Connection {
  uint64_t id = 0;          // a hash of both addresses, the same at both ends
  int64_t sent_bytes = 0;   // and acknowledged
  int64_t retransmits = 0;  // segments
  Nanos busy{};             // with data that is not yet acknowledged
  Nanos backed_up{};        // with more of it than a delayed acknowledgement or a full receiver explains
  Nanos round_trip{};       // smoothed
  // Means since the last sample with a Network.
  int64_t queued_bytes = 0;  // written, and not yet acknowledged
  int64_t flying_bytes = 0;  // those of them that have been sent
  int64_t unread_bytes = 0;  // received, and not yet read

  bool operator==(const Connection&) const = default;
};

struct Network {
  static constexpr size_t kMostPorts = 16;
  static constexpr size_t kLongestPortName = 72;
  static constexpr size_t kMostConnections = 16;

  int64_t retransmits = 0;              // TCP segments, in the whole namespace
  std::vector<Port> ports;              // those that have changed lately
  std::vector<Connection> connections;  // those most in use lately

  bool operator==(const Network&) const = default;
};

// The GPU that the rank uses. A figure that the driver does not give is 0.
struct Device {
  int64_t pcie_sent_rate = 0;  // bytes/s
  int64_t pcie_received_rate = 0;
  int32_t pcie_width = 0;
  int32_t pcie_most_width = 0;
  int32_t pcie_generation = 0;
  int32_t pcie_most_generation = 0;
  int32_t clock_mhz = 0;  // of its multiprocessors
  int32_t most_clock_mhz = 0;
  uint64_t throttle_reasons = 0;  // NVML's bits
  bool is_unresponsive = false;   // the driver has lost it, or does not answer; the figures are old

  bool operator==(const Device&) const = default;
};

struct Sample {
  ProcessState state = ProcessState::kUnknown;
  Nanos cpu{};
  Nanos run_queue{};  // ready to run, and without a core
  int64_t voluntary_switches = 0;
  int64_t involuntary_switches = 0;
  int64_t written_bytes = 0;  // to files
  // These cost more to read and to send, so only a few samples a second have them.
  std::optional<Network> network;
  std::optional<Device> device;

  bool operator==(const Sample&) const = default;
};

// No figure of a sound sample is negative or above this, so that a few of them can be summed.
constexpr int64_t kLargestCount = int64_t{1} << 58;

// Whether a sample that came off the wire is within the bounds above.
bool is_sound(const Sample& sample);

}  // namespace lockstep::live
