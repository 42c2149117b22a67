#include "live/counters/sample.h"

#include <algorithm>

namespace lockstep::live {
namespace {

bool is_count(int64_t figure) { return figure >= 0 && figure <= kLargestCount; }
bool is_count(Nanos time) { return is_count(time.count()); }
bool are_counts(auto... figures) { return (is_count(figures) && ...); }

bool is_sound_port(const Port& port) {
  const auto is_printable = [](char letter) { return letter > ' ' && letter <= '~'; };
  return port.name.size() <= Network::kLongestPortName && std::ranges::all_of(port.name, is_printable) &&
         are_counts(port.rate_mbps, port.sent_bytes, port.received_bytes, port.errors, port.link_downs,
                    port.transmit_waits);
}

bool is_sound_connection(const Connection& end) {
  return are_counts(end.sent_bytes, end.retransmits, end.busy, end.backed_up, end.round_trip,
                    end.queued_bytes, end.flying_bytes, end.unread_bytes);
}

bool is_sound_network(const Network& network) {
  return is_count(network.retransmits) && network.ports.size() <= Network::kMostPorts &&
         network.connections.size() <= Network::kMostConnections &&
         std::ranges::all_of(network.ports, is_sound_port) &&
         std::ranges::all_of(network.connections, is_sound_connection);
}

bool is_sound_device(const Device& device) {
  return are_counts(device.pcie_sent_rate, device.pcie_received_rate, device.pcie_width,
                    device.pcie_most_width, device.pcie_generation, device.pcie_most_generation,
                    device.clock_mhz, device.most_clock_mhz);
}

}  // namespace

bool is_sound(const Sample& sample) {
  return sample.state <= ProcessState::kGone &&
         are_counts(sample.cpu, sample.run_queue, sample.voluntary_switches, sample.involuntary_switches,
                    sample.written_bytes) &&
         (!sample.network || is_sound_network(*sample.network)) &&
         (!sample.device || is_sound_device(*sample.device));
}

}  // namespace lockstep::live
