#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep::http {

struct Address {
  std::string host;  // a name, an IPv4 address, or an IPv6 one in brackets
  int64_t port = 0;

  // `text` is HOST:PORT, or a port on loopback. Throws UsageError, which shows `example`.
  static Address parse(std::string_view text, int64_t lowest_port, std::string_view example);

  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string text() const;
};

}  // namespace lockstep::http
