#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "live/counters/netlink.h"
#include "live/counters/tcp_table.h"

namespace lockstep::live {

// Reads one network namespace, once for all the ranks in it, and keeps what has changed since the last time.
class NetworkReader {
 public:
  // `process` is the folder in /proc of any process in the namespace. `space` is as in tcp_table.h.
  NetworkReader(const std::filesystem::path& process, uint64_t space);

  // `host_ports` are from read_host_ports().
  void refresh(const std::filesystem::path& process, std::span<const Port> host_ports);
  // Whether the last refresh met a connection for the first time, which may be any process's.
  [[nodiscard]] bool has_new_sockets() const { return has_new_sockets_; }
  // As seen by a process with these sorted socket inodes.
  [[nodiscard]] Network seen_by(std::span<const uint64_t> sockets) const;

 private:
  void refresh_ports(const std::filesystem::path& net, std::span<const Port> host_ports);
  void refresh_sockets(const std::filesystem::path& net);

  uint64_t space_;
  std::optional<Netlink> diagnostics_;
  std::optional<Netlink> routing_;
  int64_t retransmits_ = 0;
  std::vector<Port> ports_;
  std::vector<Port> ports_in_use_;
  std::map<uint64_t, uint64_t> moved_bytes_;  // by inode
  std::vector<TcpSocket> sockets_in_use_;     // with the bytes moved since the last time, the most first
  bool has_new_sockets_ = false;
};

}  // namespace lockstep::live
