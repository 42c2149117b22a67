#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "live/counters/netlink.h"
#include "live/counters/sample.h"

// The established TCP connections of a network namespace.
namespace lockstep::live {

struct TcpSocket {
  uint64_t inode = 0;
  uint64_t moved_bytes = 0;  // both ways
  Connection connection;
};

// `space` stands for the namespace, among those of all hosts: it keeps apart their loopback addresses.

// Through a NETLINK_SOCK_DIAG socket. Nothing if the kernel has no such service.
std::optional<std::vector<TcpSocket>> ask_tcp_table(Netlink& diagnostics, uint64_t space);
// From a folder such as /proc/PID/net, which shows only the queues.
std::vector<TcpSocket> read_tcp_table(const std::filesystem::path& net, uint64_t space);
// The segments that all of them, past and present, have sent again.
int64_t read_retransmits(const std::filesystem::path& net);

}  // namespace lockstep::live
