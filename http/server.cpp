#include "http/server.h"

#include <fmt/core.h>
#include <microhttpd.h>
#include <netdb.h>

#include "core/error.h"
#include "core/text.h"
#include "http/address.h"

namespace lockstep::http {
namespace {

// Each takes a thread, and a browser holds several idle ones.
constexpr unsigned kMostConnections = 256;
constexpr unsigned kIdleSeconds = 10;

Reply reply_to(std::string_view method, std::string_view path, const Server::Handler& handler) try {
  if (!is_one_of(method, {"GET", "HEAD"})) return {.status = 405, .body = "Use GET.\n"};
  return handler(path);
} catch (const std::exception& error) {
  return {.status = 503, .body = fmt::format("{}\n", error.what())};
}

// The library leaves out the body for HEAD.
MHD_Result answer(void* handler, MHD_Connection* connection, const char* path, const char* method,
                  const char* /*version*/, const char* /*upload*/, size_t* /*upload_bytes*/,
                  void** /*state*/) {
  Reply reply = reply_to(method, path, *static_cast<const Server::Handler*>(handler));
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> response(
      MHD_create_response_from_buffer(reply.body.size(), reply.body.data(), MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!response) return MHD_NO;
  MHD_add_response_header(response.get(), "Content-Type", reply.type.c_str());
  MHD_add_response_header(response.get(), "Allow", "GET, HEAD");
  MHD_add_response_header(response.get(), "Cache-Control", "no-cache");
  MHD_add_response_header(response.get(), "X-Content-Type-Options", "nosniff");
  return MHD_queue_response(connection, reply.status, response.get());
}

// Null if the address cannot be had.
MHD_Daemon* start(const Address& address, Server::Handler* handler) {
  const bool is_ipv6 = address.host.starts_with('[');
  const std::string host = is_ipv6 ? address.host.substr(1, address.host.size() - 2) : address.host;
  const addrinfo wanted{.ai_family = is_ipv6 ? AF_INET6 : AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(address.port).c_str(), &wanted, &found) != 0) return nullptr;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  const unsigned flags = MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                         (is_ipv6 ? MHD_USE_IPv6 : MHD_NO_FLAG);
  return MHD_start_daemon(flags, static_cast<uint16_t>(address.port), nullptr, nullptr, answer, handler,
                          MHD_OPTION_SOCK_ADDR, found->ai_addr,           //
                          MHD_OPTION_CONNECTION_LIMIT, kMostConnections,  //
                          MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,    //
                          MHD_OPTION_END);
}

}  // namespace

Server::Server(std::string_view address, Handler handler)
    : handler_(std::make_unique<Handler>(std::move(handler))), daemon_(nullptr, MHD_stop_daemon) {
  Address listen = Address::parse(address, 0, "127.0.0.1:9750");
  if (listen.host == "localhost") listen.host = "127.0.0.1";
  daemon_.reset(start(listen, handler_.get()));
  if (!daemon_) {
    throw Error(
        fmt::format("cannot listen on {}. Check that the port is free and the host is this one, or choose "
                    "another --listen.",
                    listen.text()));
  }
  listen.port = MHD_get_daemon_info(daemon_.get(), MHD_DAEMON_INFO_BIND_PORT)->port;
  url_ = fmt::format("http://{}/", listen.text());
}

}  // namespace lockstep::http
