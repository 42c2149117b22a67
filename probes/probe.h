#pragma once

// What every probe calls to record a process's communication. It lives in liblockstep_probe.so, so that all
// probes of one process share one ring.
//
// No function here fails, throws, prints or waits for anybody. Without a ring they do nothing. Any thread may
// call any of them. Those that take or give a ticket neither lock, allocate nor enter the kernel.

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LOCKSTEP_EXPORT __attribute__((visibility("default")))

enum {
  kLockstepOther,
  kLockstepAllReduce,
  kLockstepAllGather,
  kLockstepReduceScatter,
  kLockstepBarrier,
  kLockstepAllToAll,
  kLockstepBroadcast,
  kLockstepReduce,
  kLockstepGather,
  kLockstepScatter,
  kLockstepSend,
  kLockstepRecv,
};

enum {
  kLockstepUnknownType,
  kLockstepInt8,
  kLockstepUint8,
  kLockstepInt16,
  kLockstepUint16,
  kLockstepInt32,
  kLockstepUint32,
  kLockstepInt64,
  kLockstepUint64,
  kLockstepFloat8,
  kLockstepFloat16,
  kLockstepBfloat16,
  kLockstepFloat32,
  kLockstepFloat64,
};

enum { kLockstepMpi, kLockstepNccl, kLockstepTorchOnHost, kLockstepTorchOnDevice };

enum {
  kLockstepBlocks = 1,  // the caller waits from the start
  kLockstepUneven = 2,  // members pass buffers of different sizes by design
};

// Makes the ring, in the folder that LOCKSTEP_RINGS names or else in /dev/shm/lockstep-UID, if an agent has
// made that folder. `launch` tells this start of the job from others under the same job name, and is the same
// on all ranks. Only the first call of a process counts. Returns whether there is a ring.
LOCKSTEP_EXPORT int lockstep_probe_open(int32_t rank, int32_t world_size, const char* launch);
// Says that the rank has left the job in good order. Also happens at exit.
LOCKSTEP_EXPORT void lockstep_probe_close(void);

// `id` is the same on all members, and on no other group of the job. `place` is this rank's among them.
// Returns the group's row, or -1 if there is no room; calls in such a group are counted as dropped.
LOCKSTEP_EXPORT int32_t lockstep_probe_join(uint64_t id, const char* name, int32_t size, int32_t place,
                                            int32_t library);
LOCKSTEP_EXPORT void lockstep_probe_leave(int32_t group);
// Whether a probe of that library has joined a group, so that another need not record the same calls.
LOCKSTEP_EXPORT int lockstep_probe_covers(int32_t library);

// `bytes` is the size of this rank's input, or of a receive's buffer. `peer` is a place in the group: the
// other end or the root, or else -1. Returns a ticket, which has to be passed to lockstep_probe_end once.
LOCKSTEP_EXPORT int32_t lockstep_probe_enter(int32_t group, int32_t op, int64_t bytes, int32_t type,
                                             int32_t peer, int32_t flags);
// The rank waits for the call from now on, or is about to ask whether it is done.
LOCKSTEP_EXPORT void lockstep_probe_await(int32_t ticket);
// It has asked, and the call goes on. If it asks again at once, the time between counts as waiting.
LOCKSTEP_EXPORT void lockstep_probe_poll(int32_t ticket);
// The rank has stopped waiting for a call that goes on.
LOCKSTEP_EXPORT void lockstep_probe_resume(int32_t ticket);
// A device has started a call that had only been queued.
LOCKSTEP_EXPORT void lockstep_probe_start(int32_t ticket);
// For a receive from anybody, once it is known from whom. A send or receive that ends with peer -1 is matched
// with nothing: it was cancelled, only probed for a message, or never learnt who sent.
LOCKSTEP_EXPORT void lockstep_probe_set_peer(int32_t ticket, int32_t peer);
LOCKSTEP_EXPORT void lockstep_probe_end(int32_t ticket);

// The same for several calls at once, with one reading of the clock, which is most of their cost.
LOCKSTEP_EXPORT int64_t lockstep_probe_now(void);
LOCKSTEP_EXPORT void lockstep_probe_await_at(int32_t ticket, int64_t now);
LOCKSTEP_EXPORT void lockstep_probe_end_at(int32_t ticket, int64_t now);

// An iteration is over. Optional: without it, steps are told from the rhythm of the calls.
LOCKSTEP_EXPORT void lockstep_probe_step(void);

#ifdef __cplusplus
}
#endif
