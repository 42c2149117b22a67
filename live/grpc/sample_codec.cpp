#include "live/grpc/sample_codec.h"

#include "live/grpc/narrow.h"

namespace lockstep::live {
namespace {

void encode(const Port& port, wire::Port& message) {
  message.set_name(port.name);
  message.set_is_infiniband(port.is_infiniband);
  message.set_is_up(port.is_up);
  message.set_rate_mbps(port.rate_mbps);
  message.set_sent_bytes(port.sent_bytes);
  message.set_received_bytes(port.received_bytes);
  message.set_errors(port.errors);
  message.set_link_downs(port.link_downs);
  message.set_transmit_waits(port.transmit_waits);
}

Port decode(const wire::Port& message) {
  return {.name = message.name(),
          .is_infiniband = message.is_infiniband(),
          .is_up = message.is_up(),
          .rate_mbps = message.rate_mbps(),
          .sent_bytes = message.sent_bytes(),
          .received_bytes = message.received_bytes(),
          .errors = message.errors(),
          .link_downs = message.link_downs(),
          .transmit_waits = message.transmit_waits()};
}

void encode(const Connection& connection, wire::Connection& message) {
  message.set_id(connection.id);
  message.set_sent_bytes(connection.sent_bytes);
  message.set_retransmits(connection.retransmits);
  message.set_busy_ns(connection.busy.count());
  message.set_backed_up_ns(connection.backed_up.count());
  message.set_round_trip_ns(connection.round_trip.count());
  message.set_queued_bytes(connection.queued_bytes);
  message.set_flying_bytes(connection.flying_bytes);
  message.set_unread_bytes(connection.unread_bytes);
}

Connection decode(const wire::Connection& message) {
  return {.id = message.id(),
          .sent_bytes = message.sent_bytes(),
          .retransmits = message.retransmits(),
          .busy = Nanos(message.busy_ns()),
          .backed_up = Nanos(message.backed_up_ns()),
          .round_trip = Nanos(message.round_trip_ns()),
          .queued_bytes = message.queued_bytes(),
          .flying_bytes = message.flying_bytes(),
          .unread_bytes = message.unread_bytes()};
}

void encode(const Network& network, wire::Network& message) {
  message.set_retransmits(network.retransmits);
  for (const Port& port : network.ports) encode(port, *message.add_ports());
  for (const Connection& connection : network.connections) encode(connection, *message.add_connections());
}

Network decode(const wire::Network& message) {
  Network network{.retransmits = message.retransmits()};
  for (const wire::Port& port : message.ports()) network.ports.push_back(decode(port));
  for (const wire::Connection& connection : message.connections())
    network.connections.push_back(decode(connection));
  return network;
}

void encode(const Device& device, wire::Device& message) {
  message.set_pcie_sent_rate(device.pcie_sent_rate);
  message.set_pcie_received_rate(device.pcie_received_rate);
  message.set_pcie_width(device.pcie_width);
  message.set_pcie_most_width(device.pcie_most_width);
  message.set_pcie_generation(device.pcie_generation);
  message.set_pcie_most_generation(device.pcie_most_generation);
  message.set_clock_mhz(device.clock_mhz);
  message.set_most_clock_mhz(device.most_clock_mhz);
  message.set_throttle_reasons(device.throttle_reasons);
  message.set_is_unresponsive(device.is_unresponsive);
}

Device decode(const wire::Device& message) {
  return {.pcie_sent_rate = message.pcie_sent_rate(),
          .pcie_received_rate = message.pcie_received_rate(),
          .pcie_width = message.pcie_width(),
          .pcie_most_width = message.pcie_most_width(),
          .pcie_generation = message.pcie_generation(),
          .pcie_most_generation = message.pcie_most_generation(),
          .clock_mhz = message.clock_mhz(),
          .most_clock_mhz = message.most_clock_mhz(),
          .throttle_reasons = message.throttle_reasons(),
          .is_unresponsive = message.is_unresponsive()};
}

}  // namespace

void encode(const Sample& sample, wire::Sample& message) {
  message.set_state(static_cast<uint32_t>(sample.state));
  message.set_cpu_ns(sample.cpu.count());
  message.set_run_queue_ns(sample.run_queue.count());
  message.set_voluntary_switches(sample.voluntary_switches);
  message.set_involuntary_switches(sample.involuntary_switches);
  message.set_written_bytes(sample.written_bytes);
  if (sample.network) encode(*sample.network, *message.mutable_network());
  if (sample.device) encode(*sample.device, *message.mutable_device());
}

Sample decode(const wire::Sample& message) {
  Sample sample{.state = narrow<ProcessState>(message.state(), "a process's state"),
                .cpu = Nanos(message.cpu_ns()),
                .run_queue = Nanos(message.run_queue_ns()),
                .voluntary_switches = message.voluntary_switches(),
                .involuntary_switches = message.involuntary_switches(),
                .written_bytes = message.written_bytes()};
  if (message.has_network()) sample.network = decode(message.network());
  if (message.has_device()) sample.device = decode(message.device());
  return sample;
}

}  // namespace lockstep::live
