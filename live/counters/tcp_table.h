#pragma once

#include <linux/inet_diag.h>

#include <filesystem>
#include <optional>
#include <vector>

#include "live/counters/netlink.h"
#include "live/counters/sample.h"

// The established TCP connections of a network namespace.
namespace lockstep::live {

// One socket at one moment.
struct TcpSocket {
  uint64_t inode = 0;
  inet_diag_req lookup{};  // the request that finds it again
  int64_t received_bytes = 0;
  int64_t window_bytes = 0;  // for which the peer has room; 0 before Linux 5.4
  int64_t segment_bytes = 0;
  Connection connection;  // without `backed_up`
};

// `space` stands for the namespace, among those of all hosts: it keeps apart their loopback addresses.

// Through a NETLINK_SOCK_DIAG socket. Nothing if the kernel has no such service.
std::optional<std::vector<TcpSocket>> ask_tcp_table(Netlink& diagnostics, uint64_t space);
// One row of that table, at a small part of the cost. Nothing if it is gone.
std::optional<TcpSocket> ask_again(Netlink& diagnostics, const TcpSocket& socket);
// From a folder such as /proc/PID/net, which shows only the queues.
std::vector<TcpSocket> read_tcp_table(const std::filesystem::path& net, uint64_t space);
// The segments that all of them, past and present, have sent again.
int64_t read_retransmits(const std::filesystem::path& net);

}  // namespace lockstep::live
