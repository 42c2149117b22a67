#include "http/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace lockstep::http {

Address Address::parse(std::string_view text, int64_t lowest_port, std::string_view example) {
  const size_t colon = text.rfind(':');
  const std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
  const int64_t port = parse_integer(text.substr(colon + 1)).value_or(-1);
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
  const auto is_allowed = [&](char c) {
    return is_alphanumeric(c) || contains(is_ipv6 ? "[:.]" : "-._", {&c, 1});
  };
  if (port < lowest_port || port > UINT16_MAX || !std::ranges::all_of(host, is_allowed))
    throw UsageError(fmt::format("cannot read the address '{}'. Give HOST:PORT, as in {}.", text, example));
  return {host.empty() ? "127.0.0.1" : std::string(host), port};
}

// Any other name may resolve to something else by the time it is used.
bool Address::is_loopback() const {
  in_addr number{};
  return is_one_of(host, {"localhost", "[::1]"}) ||
         (inet_pton(AF_INET, host.c_str(), &number) == 1 && ntohl(number.s_addr) >> 24 == IN_LOOPBACKNET);
}

std::string Address::text() const { return fmt::format("{}:{}", host, port); }

}  // namespace lockstep::http
