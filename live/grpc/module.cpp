#include <absl/synchronization/mutex.h>

#include <cstdlib>

#include "live/grpc/ends.h"

namespace lockstep::live {
namespace {

class GrpcTransport final : public Transport {
 public:
  GrpcTransport() {
    // Clusters often name their nodes through NSS, which gRPC's own resolver does not ask.
    setenv("GRPC_DNS_RESOLVER", "native", 0);
    // Debian's Abseil records every lock in one graph of the whole process, which is meant for debugging.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // It would log every failed handshake of every agent. The agent says what went wrong, once.
    setenv("GRPC_VERBOSITY", "NONE", 0);
  }

  [[nodiscard]] std::unique_ptr<Listener> listen(const ListenerSettings& settings,
                                                 Sink& sink) const override {
    return make_listener(settings, sink);
  }
  [[nodiscard]] std::unique_ptr<Sink> link(const LinkSettings& settings) const override {
    return make_link(settings);
  }
};

}  // namespace
}  // namespace lockstep::live

const lockstep::live::Transport* lockstep_transport(const char* version) {
  static const lockstep::live::GrpcTransport transport;
  return version == std::string_view(LOCKSTEP_VERSION) ? &transport : nullptr;
}
