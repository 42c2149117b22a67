#include "probes/probe.h"

#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "probes/ring/ring_file.h"
#include "probes/system.h"

namespace lockstep::probes {
namespace {

constexpr int32_t kNoTicket = -1;
constexpr int32_t kUnseated = -2;
// A call that stays open is passed over by the calls that wrap around to its seat.
constexpr size_t kSeatsTried = 64;

static_assert(Call::kUneven == kLockstepUneven);

std::atomic<Ring*> the_ring;
std::atomic<uint32_t> libraries;  // a bit for each that has joined a group

Ring* ring() { return the_ring.load(std::memory_order_acquire); }

// Up to a tick behind, at a seventh of the cost. Enough for a call that is timed anew when its device starts
// it.
int64_t roughly_now_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

Call* call_of(int32_t ticket) {
  Ring* open = ring();
  return open != nullptr && static_cast<size_t>(ticket) < kSeats ? &open->seats[ticket].call : nullptr;
}

GroupRow* row_of(Ring* open, int32_t group) {
  return open != nullptr && static_cast<size_t>(group) < kGroupRows ? &open->group_rows[group] : nullptr;
}

template <class T>
void update(T& field, T value) {
  std::atomic_ref(field).store(value, std::memory_order_relaxed);
}

// For the next call, whose atomic instructions would wait for the misses.
void prefetch(const Slot& slot) {
  __builtin_prefetch(&slot.stamp, 1);
  __builtin_prefetch(&slot.call.flags, 1);
}

// The caller fills the seat and publishes it.
int32_t claim_seat(Ring& open, int64_t position) {
  for (size_t tried = 0; tried < kSeatsTried; ++tried) {
    // A stride, so that a burst of open calls is passed in a few tries.
    const size_t ticket = (static_cast<size_t>(position) + (tried * 37)) % kSeats;
    uint64_t expected = Slot::kFree;
    if (open.seats[ticket].stamp.compare_exchange_strong(expected, Slot::kBeingWritten,
                                                         std::memory_order_acquire)) {
      // Or a reader could see parts of the new call under the old one's stamp.
      std::atomic_thread_fence(std::memory_order_release);
      prefetch(open.seats[(ticket + 1) % kSeats]);
      return static_cast<int32_t>(ticket);
    }
  }
  return kUnseated;
}

void count_drop(Ring& open) {
  open.dropped.fetch_add(1, std::memory_order_relaxed);
  open.has_gap.store(true, std::memory_order_relaxed);
}

void enqueue(Ring& open, const Call& call, int64_t end_ns) {
  uint64_t row = open.head.load(std::memory_order_relaxed);
  do {
    // Signed, since `row` may be older than the tail.
    if (static_cast<int64_t>(row - open.tail.load(std::memory_order_acquire)) >= std::ssize(open.queue)) {
      count_drop(open);
      return;
    }
  } while (!open.head.compare_exchange_weak(row, row + 1, std::memory_order_relaxed));

  prefetch(open.queue[(row + 1) % kQueueRows]);
  Slot& slot = open.queue[row % kQueueRows];
  slot.call = call;
  slot.call.end_ns = end_ns;
  if (open.has_gap.load(std::memory_order_relaxed) && open.has_gap.exchange(false))
    slot.call.flags |= Call::kAfterGap;
  slot.stamp.store(row + 1, std::memory_order_release);
}

// A forked child, such as a data loader's worker, is no rank.
void forget_ring() { the_ring.store(nullptr); }

[[gnu::destructor]] void close_at_exit() { lockstep_probe_close(); }

}  // namespace
}  // namespace lockstep::probes

using namespace lockstep::probes;

int lockstep_probe_open(int32_t rank, int32_t world_size, const char* launch) try {
  [[maybe_unused]] static const bool once = [&] {
    const int callers_errno = errno;
    if (rank >= 0 && rank < world_size && pthread_atfork(nullptr, nullptr, forget_ring) == 0)
      the_ring.store(create_ring(rank, world_size, launch), std::memory_order_release);
    errno = callers_errno;
    return true;
  }();
  return ring() != nullptr ? 1 : 0;
} catch (const std::bad_alloc&) {
  return 0;
}

void lockstep_probe_close() {
  if (Ring* open = ring()) open->closed.store(true, std::memory_order_release);
}

int32_t lockstep_probe_join(uint64_t id, const char* name, int32_t size, int32_t place, int32_t library) {
  Ring* open = ring();
  if (open == nullptr || static_cast<size_t>(open->groups.load()) >= kGroupRows) return -1;
  const int32_t group = open->groups.fetch_add(1);
  GroupRow* row = row_of(open, group);
  if (row == nullptr) return -1;
  row->id = id;
  row->size = size;
  row->place = place;
  row->library = static_cast<uint8_t>(library);
  std::string_view(name == nullptr ? "" : name).copy(row->name.data(), row->name.size() - 1);
  row->state.store(GroupRow::kJoined, std::memory_order_release);
  libraries.fetch_or(1U << (library & 31));
  return group;
}

void lockstep_probe_leave(int32_t group) {
  if (GroupRow* row = row_of(ring(), group)) row->state.store(GroupRow::kLeft, std::memory_order_release);
}

int lockstep_probe_covers(int32_t library) {
  return static_cast<int>(libraries.load() >> (library & 31) & 1U);
}

int32_t lockstep_probe_enter(int32_t group, int32_t op, int64_t bytes, int32_t type, int32_t peer,
                             int32_t flags) {
  Ring* open = ring();
  if (open == nullptr) return kNoTicket;
  const int64_t position = open->positions.fetch_add(1, std::memory_order_relaxed);
  GroupRow* row = row_of(open, group);
  const bool is_message = op == kLockstepSend || op == kLockstepRecv;
  const int64_t sequence = row == nullptr || is_message ? 0 : row->entered.fetch_add(1) + 1;
  const int32_t ticket = row == nullptr ? kUnseated : claim_seat(*open, position);
  if (ticket == kUnseated) {
    open->unseated.fetch_add(1, std::memory_order_relaxed);
    return ticket;
  }
  const bool is_queued = row->library == kLockstepNccl;
  const int64_t now = is_queued ? roughly_now_ns() : now_ns();
  Slot& seat = open->seats[ticket];
  seat.call = {.position = position,
               .sequence = sequence,
               .start_ns = now,
               .awaited_ns = (flags & kLockstepBlocks) != 0 ? now : 0,
               .bytes = bytes,
               .step = open->steps.load(std::memory_order_relaxed),
               .peer = peer,
               .group = static_cast<uint16_t>(group),
               .op = static_cast<uint8_t>(op),
               .type = static_cast<uint8_t>(type),
               .flags = static_cast<uint8_t>((flags & Call::kUneven) | (is_queued ? Call::kQueued : 0))};
  seat.stamp.store(static_cast<uint64_t>(position) + 1, std::memory_order_release);
  return ticket;
}

int64_t lockstep_probe_now() { return now_ns(); }

void lockstep_probe_await(int32_t ticket) {
  if (ticket != kNoTicket) lockstep_probe_await_at(ticket, now_ns());
}

void lockstep_probe_await_at(int32_t ticket, int64_t now) {
  Call* call = call_of(ticket);
  if (call == nullptr) return;
  if (call->end_ns == 0) {
    update(call->awaited_ns, now);
    return;
  }
  // Work between two polls moves the start of the wait on, so that its length stays true.
  if (now - call->end_ns > kLongestTurnOfPollingNs)
    update(call->awaited_ns, call->awaited_ns + now - call->end_ns);
  update(call->end_ns, int64_t{0});
}

void lockstep_probe_poll(int32_t ticket) {
  if (Call* call = call_of(ticket)) update(call->end_ns, now_ns());
}

void lockstep_probe_resume(int32_t ticket) {
  if (Call* call = call_of(ticket)) update(call->awaited_ns, int64_t{0});
}

void lockstep_probe_start(int32_t ticket) {
  Call* call = call_of(ticket);
  if (call == nullptr) return;
  const int64_t now = now_ns();
  update(call->start_ns, now);
  update(call->awaited_ns, now);
  update(call->flags, static_cast<uint8_t>(call->flags & ~Call::kQueued));
}

void lockstep_probe_set_peer(int32_t ticket, int32_t peer) {
  if (Call* call = call_of(ticket)) update(call->peer, peer);
}

void lockstep_probe_end(int32_t ticket) {
  if (ticket != kNoTicket) lockstep_probe_end_at(ticket, now_ns());
}

void lockstep_probe_end_at(int32_t ticket, int64_t now) {
  Ring* open = ring();
  if (open == nullptr) return;
  if (ticket == kUnseated) {
    count_drop(*open);
    open->unseated.fetch_sub(1, std::memory_order_release);
  } else if (const Call* seated = call_of(ticket)) {
    // The queue first, so that a reader that goes from the seats to the queue cannot miss the call.
    enqueue(*open, *seated, now);
    open->seats[ticket].stamp.store(Slot::kFree, std::memory_order_release);
  }
}

void lockstep_probe_step() {
  if (Ring* open = ring()) open->steps.fetch_add(1, std::memory_order_relaxed);
}
