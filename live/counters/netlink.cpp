#include "live/counters/netlink.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/socket.h>

#include <array>
#include <thread>

namespace lockstep::live {
namespace {

// What follows `size` bytes and their padding.
std::string_view after(std::string_view bytes, size_t size) {
  return bytes.substr(std::min<size_t>(NLMSG_ALIGN(size), bytes.size()));
}

}  // namespace

std::string_view attribute_in(std::string_view message, size_t header_size, uint16_t type) {
  for (std::string_view rest = after(message, header_size);;) {
    const auto header = structure_in<nlattr>(rest);
    if (header.nla_len < sizeof header || header.nla_len > rest.size()) return {};
    if ((header.nla_type & NLA_TYPE_MASK) == type)
      return after(rest.substr(0, header.nla_len), sizeof header);
    rest = after(rest, header.nla_len);
  }
}

std::optional<Netlink> Netlink::open(int protocol, const std::filesystem::path& space) {
  const auto open_here = [protocol] {
    return Descriptor(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol));
  };
  const std::string name = target_of(space);
  if (name.empty()) return std::nullopt;

  Descriptor socket;
  if (name == target_of("/proc/thread-self/ns/net")) {
    socket = open_here();
  } else {
    // A socket stays in the namespace where it was made, and a thread that ends need not find its way back.
    const Descriptor door(::open(space.c_str(), O_RDONLY | O_CLOEXEC));
    std::thread([&] {
      if (::setns(door.number(), CLONE_NEWNET) == 0) socket = open_here();
    }).join();
  }
  if (!socket.is_open()) return std::nullopt;
  return Netlink(std::move(socket));
}

bool Netlink::exchange(uint16_t type, bool is_dump, std::string_view request, const Visitor& visit) {
  const nlmsghdr asking{.nlmsg_len = static_cast<uint32_t>(sizeof asking + request.size()),
                        .nlmsg_type = type,
                        .nlmsg_flags = static_cast<uint16_t>(NLM_F_REQUEST | (is_dump ? NLM_F_DUMP : 0))};
  const std::string question =
      std::string(reinterpret_cast<const char*>(&asking), sizeof asking).append(request);
  if (::send(socket_.number(), question.data(), question.size(), 0) < 0) return false;

  // The kernel makes each part of the answer while the one before it is read, so there is nothing to wait
  // for.
  std::array<char, 32768> buffer;
  while (true) {
    const ssize_t size = ::recv(socket_.number(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size <= 0) return false;
    for (std::string_view rest(buffer.data(), size); !rest.empty();) {
      const auto header = structure_in<nlmsghdr>(rest);
      if (header.nlmsg_len < sizeof header || header.nlmsg_type == NLMSG_ERROR) return false;
      const std::string_view message = after(rest.substr(0, header.nlmsg_len), sizeof header);
      if (header.nlmsg_type == NLMSG_DONE) return structure_in<int32_t>(message) == 0;
      visit(message);
      if (!is_dump) return true;
      rest = after(rest, header.nlmsg_len);
    }
  }
}

}  // namespace lockstep::live
