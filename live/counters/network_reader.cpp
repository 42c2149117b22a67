#include "live/counters/network_reader.h"

#include <linux/netlink.h>

#include "live/counters/ports.h"

namespace lockstep::live {

namespace fs = std::filesystem;

NetworkReader::NetworkReader(const fs::path& process, uint64_t space)
    : space_(space),
      diagnostics_(Netlink::open(NETLINK_SOCK_DIAG, process / "ns/net")),
      routing_(Netlink::open(NETLINK_ROUTE, process / "ns/net")) {}

void NetworkReader::refresh(const fs::path& process, std::span<const Port> host_ports) {
  const fs::path net = process / "net";
  retransmits_ = read_retransmits(net);
  refresh_ports(net, host_ports);
  refresh_sockets(net);
}

void NetworkReader::refresh_ports(const fs::path& net, std::span<const Port> host_ports) {
  std::vector<Port> ports = read_interfaces(net);
  if (routing_) ask_about_interfaces(*routing_, ports);
  for (const Port& known : host_ports) {
    if (known.is_infiniband) {
      ports.push_back(known);
    } else if (const auto port = std::ranges::find(ports, known.name, &Port::name); port != ports.end()) {
      port->rate_mbps = known.rate_mbps;
    }
  }

  ports_in_use_.clear();
  std::ranges::copy_if(ports, std::back_inserter(ports_in_use_),
                       [&](const Port& port) { return std::ranges::find(ports_, port) == ports_.end(); });
  std::ranges::stable_sort(ports_in_use_, std::greater(), &Port::sent_bytes);
  if (ports_in_use_.size() > Network::kMostPorts) ports_in_use_.resize(Network::kMostPorts);
  ports_ = std::move(ports);
}

void NetworkReader::refresh_sockets(const fs::path& net) {
  std::optional<std::vector<TcpSocket>> table;
  if (diagnostics_) table = ask_tcp_table(*diagnostics_, space_);
  if (!table) table = read_tcp_table(net, space_);

  std::map<uint64_t, uint64_t> before = std::exchange(moved_bytes_, {});
  sockets_in_use_.clear();
  has_new_sockets_ = false;
  for (TcpSocket& socket : *table) {
    has_new_sockets_ |= !before.contains(socket.inode);
    moved_bytes_[socket.inode] = socket.moved_bytes;
    socket.moved_bytes -= before[socket.inode];
    if (socket.moved_bytes > 0 || socket.connection.queued_bytes > 0 || socket.connection.unread_bytes > 0)
      sockets_in_use_.push_back(socket);
  }
  std::ranges::stable_sort(sockets_in_use_, std::greater(), &TcpSocket::moved_bytes);
}

Network NetworkReader::seen_by(std::span<const uint64_t> sockets) const {
  Network network{.retransmits = retransmits_, .ports = ports_in_use_};
  for (const TcpSocket& socket : sockets_in_use_) {
    if (network.connections.size() == Network::kMostConnections) break;
    if (std::ranges::binary_search(sockets, socket.inode)) network.connections.push_back(socket.connection);
  }
  return network;
}

}  // namespace lockstep::live
