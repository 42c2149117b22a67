#include "live/counters/network_reader.h"

#include <linux/netlink.h>

#include "live/counters/ports.h"

namespace lockstep::live {

namespace fs = std::filesystem;

NetworkReader::NetworkReader(const fs::path& process, uint64_t space, PeerFinder find_peer)
    : space_(space),
      find_peer_(std::move(find_peer)),
      diagnostics_(Netlink::open(NETLINK_SOCK_DIAG, process / "ns/net")),
      routing_(Netlink::open(NETLINK_ROUTE, process / "ns/net")) {}

void NetworkReader::glance(Nanos span) {
  if (!diagnostics_) return;
  for (auto& [inode, watched] : sockets_) {
    if (!watched.is_glanced_at) continue;
    const std::optional<TcpSocket> socket = ask_again(*diagnostics_, watched.socket);
    if (!socket) continue;
    watched.socket = *socket;
    note(watched, span);
  }
}

std::optional<TcpSocket> NetworkReader::find_peer(const TcpSocket& socket) {
  if (!diagnostics_) return std::nullopt;
  for (auto [end, last] = inodes_.equal_range(socket.connection.id); end != last; ++end) {
    if (end->second != socket.inode) return ask_again(*diagnostics_, sockets_.at(end->second).socket);
  }
  return std::nullopt;
}

bool NetworkReader::is_backed_up(const TcpSocket& socket) const {
  const Connection& end = socket.connection;
  // What the peer has no room for waits for the peer. So may the acknowledgement of one segment.
  if (std::max(end.flying_bytes, std::min(end.queued_bytes, socket.window_bytes)) > socket.segment_bytes)
    return true;
  if (end.flying_bytes == 0) return false;
  constexpr int64_t kSyn = 1;  // counts as sent, and not as received
  const std::optional<TcpSocket> peer = find_peer_(socket);
  return peer && peer->received_bytes + kSyn < end.sent_bytes + end.flying_bytes;
}

void NetworkReader::note(Watched& watched, Nanos span) const {
  const TcpSocket& socket = watched.socket;
  if (diagnostics_ && is_backed_up(socket)) watched.backed_up += span;
  ++watched.looks;
  watched.queued_bytes += socket.connection.queued_bytes;
  watched.flying_bytes += socket.connection.flying_bytes;
  watched.unread_bytes += socket.connection.unread_bytes;
}

void NetworkReader::Watched::summarize() {
  constexpr double kMemory = 0.9;
  const int64_t total = socket.connection.sent_bytes + socket.received_bytes;
  const int64_t moved = total - std::exchange(moved_bytes, total);
  activity = (kMemory * activity) +
             static_cast<double>(moved + socket.connection.queued_bytes + socket.connection.unread_bytes);
  summary.reset();
  if (moved > 0 || queued_bytes > 0 || unread_bytes > 0) {
    summary = socket.connection;
    summary->backed_up = backed_up;
    summary->queued_bytes = queued_bytes / looks;
    summary->flying_bytes = flying_bytes / looks;
    summary->unread_bytes = unread_bytes / looks;
  }
  looks = queued_bytes = flying_bytes = unread_bytes = 0;
  is_glanced_at = false;
}

void NetworkReader::survey(Nanos span, const fs::path& process, std::span<const Port> host_ports) {
  const fs::path net = process / "net";
  retransmits_ = read_retransmits(net);
  survey_ports(net, host_ports);
  survey_sockets(net, span);
}

void NetworkReader::survey_ports(const fs::path& net, std::span<const Port> host_ports) {
  std::vector<Port> ports = read_interfaces(net);
  if (routing_) ask_about_interfaces(*routing_, ports);
  for (const Port& known : host_ports) {
    if (known.is_infiniband) {
      ports.push_back(known);
    } else if (const auto port = std::ranges::find(ports, known.name, &Port::name); port != ports.end()) {
      port->rate_mbps = known.rate_mbps;
    }
  }

  changed_ports_.clear();
  std::ranges::copy_if(ports, std::back_inserter(changed_ports_),
                       [&](const Port& port) { return std::ranges::find(ports_, port) == ports_.end(); });
  std::ranges::stable_sort(changed_ports_, std::greater(), &Port::sent_bytes);
  if (changed_ports_.size() > Network::kMostPorts) changed_ports_.resize(Network::kMostPorts);
  ports_ = std::move(ports);
}

void NetworkReader::survey_sockets(const fs::path& net, Nanos span) {
  std::optional<std::vector<TcpSocket>> table;
  if (diagnostics_) table = ask_tcp_table(*diagnostics_, space_);
  if (!table) {
    diagnostics_.reset();
    table = read_tcp_table(net, space_);
  }

  std::erase_if(*table, [](const TcpSocket& socket) { return socket.inode == 0; });  // not accepted yet
  auto before = std::exchange(sockets_, {});
  inodes_.clear();
  has_new_sockets_ = false;
  for (const TcpSocket& socket : *table) {
    has_new_sockets_ |= !sockets_.insert(before.extract(socket.inode)).inserted;
    sockets_[socket.inode].socket = socket;
    inodes_.emplace(socket.connection.id, socket.inode);
  }
  for (auto& [inode, watched] : sockets_) {
    note(watched, span);
    watched.summarize();
  }
}

Network NetworkReader::report_for(std::span<const uint64_t> inodes) {
  std::vector<Watched*> busiest;
  for (const uint64_t inode : inodes) {
    const auto found = sockets_.find(inode);
    if (found != sockets_.end() && found->second.activity > 0) busiest.push_back(&found->second);
  }
  std::ranges::stable_sort(busiest, std::greater(), &Watched::activity);
  if (busiest.size() > Network::kMostConnections) busiest.resize(Network::kMostConnections);

  Network network{.retransmits = retransmits_, .ports = changed_ports_};
  for (Watched* watched : busiest) {
    watched->is_glanced_at = true;
    if (watched->summary) network.connections.push_back(*watched->summary);
  }
  return network;
}

}  // namespace lockstep::live
