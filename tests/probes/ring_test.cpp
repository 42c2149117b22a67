#include <set>
#include <thread>

#include "tests/probes/allocations.h"
#include "tests/probes/fixture.h"

namespace lockstep::probes {
namespace {

using testing::SizeIs;

class ProbeRing : public ProbeTest {
 protected:
  [[nodiscard]] int32_t enter(int32_t op = kLockstepAllReduce, int64_t bytes = 8) const {
    return lockstep_probe_enter(group, op, bytes, kLockstepFloat32, -1, 0);
  }
  void record(size_t calls) const {
    for (size_t call = 0; call < calls; ++call) lockstep_probe_end(enter());
  }

  int32_t group = lockstep_probe_join(7, "tensor", 4, 1, kLockstepMpi);
};

TEST_F(ProbeRing, ACallMovesFromItsSeatToTheQueue) {
  const int32_t ticket = enter(kLockstepRecv, 64);
  EXPECT_EQ(ring.in_flight().at(0).awaited_ns, 0);
  lockstep_probe_await(ticket);
  EXPECT_GT(ring.in_flight().at(0).awaited_ns, 0);
  lockstep_probe_resume(ticket);
  EXPECT_EQ(ring.in_flight().at(0).awaited_ns, 0);
  EXPECT_THAT(ring.drain(), SizeIs(0));

  lockstep_probe_set_peer(ticket, 3);
  lockstep_probe_end(ticket);
  const Call call = ring.drain().at(0);
  EXPECT_EQ(std::tuple(call.group, call.op, call.bytes, call.peer, call.sequence),
            std::tuple(group, kLockstepRecv, 64, 3, 0));
  EXPECT_GE(call.end_ns, call.start_ns);
}

TEST_F(ProbeRing, CountsAnOverflowExactlyAndMarksTheGap) {
  record(kQueueRows + 100);
  EXPECT_EQ(dropped(), 100);
  EXPECT_EQ(ring->group_rows[group].entered, kQueueRows + 100);
  EXPECT_EQ(ring.drain().back().sequence, kQueueRows);

  record(2);
  const auto calls = ring.drain();
  EXPECT_EQ(calls.at(0).sequence, kQueueRows + 101);
  EXPECT_EQ(calls.at(0).flags, Call::kAfterGap);
  EXPECT_EQ(calls.at(1).flags, 0);
}

TEST_F(ProbeRing, CountsCallsThatFindNoSeatOrNoGroup) {
  std::vector<int32_t> tickets(kSeats + 50);
  for (int32_t& ticket : tickets) ticket = enter();
  tickets.push_back(lockstep_probe_enter(-1, kLockstepBarrier, 0, 0, -1, 0));
  EXPECT_EQ(ring->unseated, 51);
  for (const int32_t ticket : tickets) lockstep_probe_end(ticket);
  EXPECT_EQ(dropped(), 51);
  EXPECT_THAT(ring.drain(), SizeIs(kSeats));
}

TEST_F(ProbeRing, ThreadsLoseAndTearNothingWhileItIsDrained) {
  constexpr int kThreads = 8;
  constexpr int kEach = 20'000;
  std::atomic<int> running = kThreads;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (int call = 0; call < kEach; ++call)
        lockstep_probe_end(
            lockstep_probe_enter(group, kLockstepReduce, (thread * kEach) + call, 0, thread, 0));
      --running;
    });
  }
  std::set<int64_t> sequences;
  for (bool is_last = false; !is_last;) {
    is_last = running == 0;
    for (const Call& call : ring.drain()) {
      ASSERT_EQ(call.bytes / kEach, call.peer);
      ASSERT_TRUE(sequences.insert(call.sequence).second);
    }
  }
  EXPECT_EQ(std::ssize(sequences) + dropped(), kThreads * kEach);
}

TEST_F(ProbeRing, GoesOnWhateverTheTailHolds) {
  for (const uint64_t garbage :
       {UINT64_MAX, uint64_t{1} << 63, uint64_t{1} << 62, ring->head - (2 * kQueueRows)}) {
    ring->tail = garbage;
    record(kQueueRows + 1);
  }
  ring->tail = ring->head.load();
  record(3);
  EXPECT_THAT(ring.drain(), SizeIs(3));
}

TEST_F(ProbeRing, IgnoresTicketsAndGroupsOutOfRange) {
  for (const int32_t bad : {-1, INT32_MIN, INT32_MAX, int32_t{kGroupRows}}) {
    lockstep_probe_await(bad);
    lockstep_probe_resume(bad);
    lockstep_probe_start(bad);
    lockstep_probe_set_peer(bad, 0);
    lockstep_probe_end(bad);
    lockstep_probe_leave(bad);
  }
  EXPECT_THAT(ring.drain(), SizeIs(0));
}

TEST_F(ProbeRing, RecordsWithoutAllocating) {
  const int64_t before = allocations();
  for (int call = 0; call < 1000; ++call) {
    const int32_t ticket = enter();
    lockstep_probe_start(ticket);
    lockstep_probe_await(ticket);
    lockstep_probe_end(ticket);
    lockstep_probe_step();
  }
  EXPECT_EQ(allocations(), before);
  EXPECT_THAT(ring.drain(), SizeIs(1000));
  EXPECT_GT(allocations(), before) << "the count does not work";
}

}  // namespace
}  // namespace lockstep::probes
