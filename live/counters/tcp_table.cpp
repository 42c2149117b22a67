#include "live/counters/tcp_table.h"

#include <linux/tcp.h>
#include <netinet/in.h>

#include <array>

#include "core/hash.h"
#include "core/text.h"

namespace lockstep::live {
namespace {

constexpr uint32_t kEstablished = 1;  // <netinet/tcp.h> has the name, and clashes with <linux/tcp.h>

// An IPv4 address is mapped into IPv6, since one end of a connection may see it so and the other not.
struct Endpoint {
  std::array<uint32_t, 4> address{};  // in network order
  uint16_t port = 0;

  static Endpoint of(bool is_ipv4, const uint32_t* words, uint16_t port) {
    if (is_ipv4) return {{0, 0, htonl(0xffff), words[0]}, port};
    return {{words[0], words[1], words[2], words[3]}, port};
  }
  [[nodiscard]] bool is_loopback() const {
    if (address[0] != 0 || address[1] != 0) return false;
    return address[2] == htonl(0xffff) ? ntohl(address[3]) >> 24 == IN_LOOPBACKNET
                                       : address[2] == 0 && ntohl(address[3]) == 1;
  }
  [[nodiscard]] uint64_t hash() const {
    return hash_combine(port, ntohl(address[0]), ntohl(address[1]), ntohl(address[2]), ntohl(address[3]));
  }
};

uint64_t connection_id(const Endpoint& near, const Endpoint& far, uint64_t space) {
  return near.hash() + far.hash() + (near.is_loopback() ? space : 0);
}

Nanos from_microseconds(uint64_t count) { return Nanos(bounded(count, 1000)); }

// The older form of request, which covers both address families in one walk of the kernel's hash table.
constexpr inet_diag_req kAllEstablished{.idiag_ext = 1U << (INET_DIAG_INFO - 1),
                                        .idiag_states = 1U << kEstablished};

TcpSocket parse_message(std::string_view message, uint64_t space) {
  const auto socket = structure_in<inet_diag_msg>(message);
  const auto info = structure_in<tcp_info>(attribute_in(message, sizeof socket, INET_DIAG_INFO));
  const bool is_ipv4 = socket.idiag_family == AF_INET;
  const auto near = Endpoint::of(is_ipv4, socket.id.idiag_src, ntohs(socket.id.idiag_sport));
  const auto far = Endpoint::of(is_ipv4, socket.id.idiag_dst, ntohs(socket.id.idiag_dport));
  inet_diag_req lookup = kAllEstablished;
  lookup.idiag_family = socket.idiag_family;
  lookup.id = socket.id;
  return {.inode = socket.idiag_inode,
          .lookup = lookup,
          .received_bytes = bounded(info.tcpi_bytes_received),
          .window_bytes = info.tcpi_snd_wnd,
          .segment_bytes = info.tcpi_snd_mss,
          .connection = {
              .id = connection_id(near, far, space),
              .sent_bytes = bounded(info.tcpi_bytes_acked),
              .retransmits = info.tcpi_total_retrans,
              .busy = from_microseconds(info.tcpi_busy_time),
              .round_trip = from_microseconds(info.tcpi_rtt),
              .queued_bytes = socket.idiag_wqueue,
              .flying_bytes = socket.idiag_wqueue - std::min(socket.idiag_wqueue, info.tcpi_notsent_bytes),
              .unread_bytes = socket.idiag_rqueue}};
}

// "0100007F:1F90": each word of the address as it lies in memory, then the port.
Endpoint parse_endpoint(std::string_view address, std::string_view port) {
  constexpr size_t kDigits = 8;
  std::array<uint32_t, 4> words{};
  for (size_t i = 0; i < words.size() && i * kDigits < address.size(); ++i)
    words[i] = static_cast<uint32_t>(leading_number(address.substr(i * kDigits, kDigits), 16));
  return Endpoint::of(address.size() == kDigits, words.data(),
                      static_cast<uint16_t>(leading_number(port, 16)));
}

}  // namespace

std::optional<std::vector<TcpSocket>> ask_tcp_table(Netlink& diagnostics, uint64_t space) {
  std::vector<TcpSocket> table;
  const auto add = [&](std::string_view message) { table.push_back(parse_message(message, space)); };
  if (!diagnostics.dump(TCPDIAG_GETSOCK, kAllEstablished, add)) return std::nullopt;
  return table;
}

std::optional<TcpSocket> ask_again(Netlink& diagnostics, const TcpSocket& socket) {
  TcpSocket found;
  const auto keep = [&](std::string_view message) { found = parse_message(message, 0); };
  if (!diagnostics.ask(TCPDIAG_GETSOCK, socket.lookup, keep)) return std::nullopt;
  found.connection.id = socket.connection.id;
  return found;
}

std::vector<TcpSocket> read_tcp_table(const std::filesystem::path& net, uint64_t space) {
  enum Column : uint8_t { kNear = 1, kNearPort, kFar, kFarPort, kState, kQueued, kUnread, kInode = 13 };
  std::vector<TcpSocket> table;
  const std::string text = read_kernel_file(net / "tcp") + read_kernel_file(net / "tcp6");
  for (const std::string_view line : split(text, "\n")) {
    const auto fields = split(line, " :");
    if (fields.size() <= kInode || leading_number(fields[kState], 16) != kEstablished) continue;
    table.push_back(
        {.inode = leading_number(fields[kInode]),
         .connection = {.id = connection_id(parse_endpoint(fields[kNear], fields[kNearPort]),
                                            parse_endpoint(fields[kFar], fields[kFarPort]), space),
                        .queued_bytes = bounded(leading_number(fields[kQueued], 16)),
                        .unread_bytes = bounded(leading_number(fields[kUnread], 16))}});
  }
  return table;
}

int64_t read_retransmits(const std::filesystem::path& net) {
  const std::string text = read_kernel_file(net / "snmp");
  auto lines = split(text, "\n");
  std::erase_if(lines, [](std::string_view line) { return !line.starts_with("Tcp:"); });
  if (lines.size() != 2) return 0;
  const auto names = split(lines[0], " ");
  const auto values = split(lines[1], " ");
  const size_t place = std::ranges::find(names, "RetransSegs") - names.begin();
  return place < std::min(names.size(), values.size()) ? leading_count(values[place]) : 0;
}

}  // namespace lockstep::live
