#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::http {

class Url {
 public:
  // Takes http and https, and no scheme for http. Throws UsageError, naming `option`.
  Url(const std::string& text, std::string_view option);

  [[nodiscard]] const std::string& text() const { return text_; }
  // The host and port. The rest often holds a secret, and must not be printed or stored.
  [[nodiscard]] const std::string& server() const { return server_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Url with_path(const std::string& path) const;

 private:
  std::string text_, server_, path_;
};

struct Message {
  std::string method;
  std::vector<std::string> headers;
  std::string_view body;
};

struct Failure {
  enum Kind : uint8_t { kNone, kRefused, kServerError, kUnreachable };
  Kind kind = kNone;
  std::string cause;

  explicit operator bool() const { return kind != kNone; }
};

// Tries again a few times while the server is unreachable, silent or overloaded, which can take a minute.
// Gives up within about a second of a request to `stop`. Follows no redirect. For one thread at a time.
[[nodiscard]] Failure send(const Url& url, const Message& message, std::stop_token stop = {});

}  // namespace lockstep::http
