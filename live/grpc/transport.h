#pragma once

#include <memory>
#include <string>

#include "core/error.h"
#include "live/report.h"

// All that the program knows of the gRPC module. gRPC brings dozens of shared libraries, which no other
// command should wait for, and which a site without a collector need not have.
namespace lockstep::live {

// Keys and certificates are PEM text. An empty one means no TLS, and an empty token that none is used.
struct ListenerSettings {
  std::string address;  // HOST:PORT
  std::string certificate;
  std::string key;
  std::string token;
};

struct LinkSettings {
  std::string address;
  std::string authority;
  std::string token;
  Nanos patience = 10s;  // for a batch's receipts
};

// What a listener's sink throws to turn a batch down. The agent is told why.
class Refusal : public Error {
 public:
  using Error::Error;
};

// Passes agents' batches to a sink, from threads of its own, for as long as it lives.
class Listener {
 public:
  virtual ~Listener() = default;
  [[nodiscard]] virtual int port() const = 0;
};

class Transport {
 public:
  virtual ~Transport() = default;
  // `sink` gets batches that may be unsound, and must outlive the listener. Throws Error.
  [[nodiscard]] virtual std::unique_ptr<Listener> listen(const ListenerSettings& settings,
                                                         Sink& sink) const = 0;
  // The way to a listener, for one thread at a time. Its `take` connects if need be, and throws Error if the
  // receipts do not come.
  [[nodiscard]] virtual std::unique_ptr<Sink> link(const LinkSettings& settings) const = 0;
};

}  // namespace lockstep::live

// Null if the module is of another version of Lockstep.
extern "C" [[gnu::visibility("default")]] const lockstep::live::Transport* lockstep_transport(
    const char* version);
