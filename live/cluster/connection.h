#pragma once

#include <memory>
#include <string>

#include "live/cluster/options.h"
#include "live/grpc/transport.h"

// Both ends of the way between agent and collector, from what a user gives. Beyond loopback they insist on
// TLS, unless told `insecure`.
namespace lockstep::live {

// These throw UsageError for a bad or unsafe choice, and Error for a file that is of no use.
ListenerSettings settle(const ListenOptions& options);
LinkSettings settle(const LinkOptions& options);

// Loads the module. Call it before any thread has been made. Throws Error.
const Transport& load_transport();

// Stands between a listener and the collector, and lets only sound batches through.
class Doorkeeper final : public Sink {
 public:
  explicit Doorkeeper(Sink& collector) : collector_(collector) {}
  std::vector<Receipt> take(Batch batch) override;

 private:
  Sink& collector_;
};

}  // namespace lockstep::live
