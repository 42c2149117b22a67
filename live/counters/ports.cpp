#include "live/counters/ports.h"

#include <linux/if.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>

#include <map>

#include "core/text.h"

namespace lockstep::live {
namespace {

namespace fs = std::filesystem;

// An interface's name may hold almost any byte.
std::string port_name(std::string_view name) {
  std::string plain(name.substr(0, Network::kLongestPortName));
  std::ranges::replace_if(plain, [](char letter) { return letter <= ' ' || letter > '~'; }, '?');
  return plain;
}

// See Documentation/ABI/stable/sysfs-class-infiniband in Linux.
Port read_infiniband_port(const fs::path& folder, std::string_view name) {
  constexpr int64_t kBytesPerWord = 4;
  constexpr uint64_t kActive = 4;  // "4: ACTIVE"
  const auto counter = [&](const char* file, int64_t unit = 1) {
    return leading_count(read_kernel_file(folder / "counters" / file), unit);
  };
  int64_t errors = 0;
  for (const char* file :
       {"symbol_error", "port_rcv_errors", "link_error_recovery", "local_link_integrity_errors",
        "excessive_buffer_overrun_errors", "port_xmit_discards"})
    errors += counter(file);

  const std::string rate = read_kernel_file(folder / "rate");  // "2.5 Gb/sec (1X SDR)"
  const bool has_half = contains(rate, ".5 ");
  return {.name = port_name(name),
          .is_infiniband = true,
          .is_up = leading_number(read_kernel_file(folder / "state")) == kActive,
          .rate_mbps = bounded(leading_count(rate, 1000) + (has_half ? 500 : 0)),
          .sent_bytes = counter("port_xmit_data", kBytesPerWord),
          .received_bytes = counter("port_rcv_data", kBytesPerWord),
          .errors = bounded(errors),
          .link_downs = counter("link_downed"),
          .transmit_waits = counter("port_xmit_wait")};
}

}  // namespace

std::vector<Port> read_interfaces(const fs::path& net) {
  enum Column : uint8_t { kName, kReceived, kReceiveErrors = 3, kSent = 9, kSendErrors = 11 };
  std::vector<Port> ports;
  const std::string text = read_kernel_file(net / "dev");
  for (const std::string_view line : split(text, "\n")) {
    const auto fields = split(line, " :");
    if (fields.size() <= kSendErrors || leading_number(fields[kSent]) == 0) continue;
    ports.push_back(
        {.name = port_name(fields[kName]),
         .is_up = true,
         .sent_bytes = leading_count(fields[kSent]),
         .received_bytes = leading_count(fields[kReceived]),
         .errors = bounded(leading_number(fields[kReceiveErrors]) + leading_number(fields[kSendErrors]))});
  }
  return ports;
}

void ask_about_interfaces(Netlink& routing, std::vector<Port>& interfaces) {
  std::map<int32_t, Port*> by_index;
  const auto note_link = [&](std::string_view message) {
    const auto link = structure_in<ifinfomsg>(message);
    const std::string_view name = attribute_in(message, sizeof link, IFLA_IFNAME);
    const auto port = std::ranges::find(interfaces, port_name(name.substr(0, name.find('\0'))), &Port::name);
    if (port == interfaces.end()) return;
    port->is_up = (link.ifi_flags & IFF_RUNNING) != 0;
    port->link_downs = structure_in<uint32_t>(attribute_in(message, sizeof link, IFLA_CARRIER_DOWN_COUNT));
    by_index[link.ifi_index] = &*port;
  };
  const auto note_queue = [&](std::string_view message) {
    const auto port = by_index.find(structure_in<tcmsg>(message).tcm_ifindex);
    if (port == by_index.end()) return;
    port->second->transmit_waits +=
        structure_in<tc_stats>(attribute_in(message, sizeof(tcmsg), TCA_STATS)).overlimits;
  };
  if (routing.dump(RTM_GETLINK, ifinfomsg{}, note_link))
    std::ignore = routing.dump(RTM_GETQDISC, tcmsg{}, note_queue);
}

std::vector<Port> read_host_ports(const fs::path& sys) {
  std::vector<Port> ports;
  const fs::path adapters = sys / "class/infiniband";
  for (const std::string& adapter : names_in(adapters)) {
    const fs::path folder = adapters / adapter / "ports";
    for (const std::string& number : names_in(folder)) {
      Port port = read_infiniband_port(folder / number, fs::path(adapter).append(number).native());
      if (port.sent_bytes > 0) ports.push_back(std::move(port));
    }
  }
  const fs::path interfaces = sys / "class/net";
  for (const std::string& name : names_in(interfaces)) {
    // A virtual interface has no device, and makes up its speed.
    if (std::error_code error; !fs::exists(interfaces / name / "device", error)) continue;
    ports.push_back(
        {.name = port_name(name), .rate_mbps = leading_count(read_kernel_file(interfaces / name / "speed"))});
  }
  return ports;
}

}  // namespace lockstep::live
