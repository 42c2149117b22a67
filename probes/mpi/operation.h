#pragma once

#include "probes/mpi/communicators.h"
#include "probes/mpi/payload.h"
#include "probes/probe.h"

namespace lockstep::probes::mpi {

constexpr int32_t kNoTicket = -1;
constexpr int32_t kNoPeer = -1;
constexpr Payload kNoPayload{0, kLockstepUnknownType};

// What the ring is told about a call.
struct Operation {
  int32_t group;
  int32_t op;
  Payload payload;
  int32_t peer;
  int32_t flags;

  [[nodiscard]] int32_t enter(int32_t more_flags = 0) const {
    if (group == kIgnoredGroup) return kNoTicket;
    return lockstep_probe_enter(group, op, payload.bytes, payload.type, peer, flags | more_flags);
  }
};

// Records a call that the rank waits for, until the end of the scope.
class BlockingCall {
 public:
  explicit BlockingCall(const Operation& operation) : ticket_(operation.enter(kLockstepBlocks)) {}
  BlockingCall(const BlockingCall&) = delete;
  BlockingCall& operator=(const BlockingCall&) = delete;
  ~BlockingCall() { lockstep_probe_end(ticket_); }

  void set_peer(int32_t peer) const { lockstep_probe_set_peer(ticket_, peer); }

 private:
  int32_t ticket_;
};

}  // namespace lockstep::probes::mpi
