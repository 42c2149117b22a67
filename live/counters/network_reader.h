#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "live/counters/netlink.h"
#include "live/counters/tcp_table.h"

namespace lockstep::live {

// Reads one network namespace, once for all the ranks in it.
//
// TCP's own figures cannot tell a slow path from a slow peer: delayed acknowledgements swell both the busy
// time and the round trip, and the delivery rate stays at its old peak while messages are short. So this
// glances at the busiest connections at every heartbeat, and counts how often data is waiting for the path.
class NetworkReader {
 public:
  // The other end of a connection as it is now, if that is on this node.
  using PeerFinder = std::function<std::optional<TcpSocket>(const TcpSocket&)>;

  // `process` is the folder in /proc of any process in the namespace. `space` is as in tcp_table.h.
  NetworkReader(const std::filesystem::path& process, uint64_t space, PeerFinder find_peer);

  // A PeerFinder for this namespace alone.
  std::optional<TcpSocket> find_peer(const TcpSocket& socket);

  // `span` is the time that a look stands for: that since the last one, of either kind.
  void glance(Nanos span);
  // Reads everything. `host_ports` are from read_host_ports().
  void survey(Nanos span, const std::filesystem::path& process, std::span<const Port> host_ports);
  // Whether the last survey met a connection for the first time, which may be any process's.
  [[nodiscard]] bool has_new_sockets() const { return has_new_sockets_; }
  // The last survey, for a process with these socket inodes. Later glances cover its busiest connections.
  Network report_for(std::span<const uint64_t> inodes);

 private:
  struct Watched {
    TcpSocket socket;  // as last seen
    bool is_glanced_at = false;
    Nanos backed_up{};
    // Sums over the looks since the last survey.
    int64_t looks = 0;
    int64_t queued_bytes = 0;
    int64_t flying_bytes = 0;
    int64_t unread_bytes = 0;
    // As of the last survey.
    int64_t moved_bytes = 0;            // both ways
    double activity = 0;                // bytes moved lately
    std::optional<Connection> summary;  // unless it was idle

    void summarize();
  };

  [[nodiscard]] bool is_backed_up(const TcpSocket& socket) const;
  void note(Watched& watched, Nanos span) const;
  void survey_ports(const std::filesystem::path& net, std::span<const Port> host_ports);
  void survey_sockets(const std::filesystem::path& net, Nanos span);

  uint64_t space_;
  PeerFinder find_peer_;
  std::optional<Netlink> diagnostics_;
  std::optional<Netlink> routing_;
  int64_t retransmits_ = 0;
  std::vector<Port> ports_;
  std::vector<Port> changed_ports_;
  std::map<uint64_t, Watched> sockets_;       // by inode
  std::multimap<uint64_t, uint64_t> inodes_;  // by connection
  bool has_new_sockets_ = false;
};

}  // namespace lockstep::live
