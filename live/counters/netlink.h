#pragma once

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/descriptor.h"
#include "live/counters/kernel_files.h"

namespace lockstep::live {

// A structure from the front of `bytes`. Fields that an older kernel leaves out are 0.
template <class T>
T structure_in(std::string_view bytes) {
  T structure{};
  std::copy_n(bytes.data(), std::min(bytes.size(), sizeof structure), reinterpret_cast<char*>(&structure));
  return structure;
}

// The value of an attribute of a message whose fixed part has `header_size` bytes; empty if it has none.
std::string_view attribute_in(std::string_view message, size_t header_size, uint16_t type);

// A socket through which the kernel tells of one network namespace. It keeps that namespace alive.
class Netlink {
 public:
  using Visitor = std::function<void(std::string_view message)>;

  // `space` is a file such as /proc/PID/ns/net. Entering one that is not ours takes CAP_SYS_ADMIN.
  static std::optional<Netlink> open(int protocol, const std::filesystem::path& space);

  // Both visit each message of the answer, and return false if the kernel refuses. A dump asks for all
  // objects of a kind.
  [[nodiscard]] bool dump(uint16_t type, const auto& request, const Visitor& visit) {
    return exchange(type, true, {reinterpret_cast<const char*>(&request), sizeof request}, visit);
  }
  [[nodiscard]] bool ask(uint16_t type, const auto& request, const Visitor& visit) {
    return exchange(type, false, {reinterpret_cast<const char*>(&request), sizeof request}, visit);
  }

 private:
  explicit Netlink(Descriptor socket) : socket_(std::move(socket)) {}
  bool exchange(uint16_t type, bool is_dump, std::string_view request, const Visitor& visit);

  Descriptor socket_;
};

}  // namespace lockstep::live
