#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct MHD_Daemon;

namespace lockstep::http {

struct Reply {
  int status = 200;
  std::string type = "text/plain; charset=utf-8";
  std::string body;
};

// Answers GET and HEAD, on threads of its own, for as long as it lives.
class Server {
 public:
  // Takes a decoded path, which may still hold `..`. It is called from several threads at once. An exception
  // becomes status 503.
  using Handler = std::function<Reply(std::string_view path)>;

  // `address` is HOST:PORT, or a port on loopback; port 0 is any free one. Throws UsageError if it is
  // neither, and Error if it cannot be had.
  Server(std::string_view address, Handler handler);

  [[nodiscard]] const std::string& url() const { return url_; }

 private:
  std::unique_ptr<Handler> handler_;  // outlives the threads
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;
  std::string url_;
};

}  // namespace lockstep::http
