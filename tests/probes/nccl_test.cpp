#include <bit>
#include <optional>
#include <thread>

#include "tests/probes/allocations.h"
#include "tests/probes/fixture.h"
#include "tests/probes/nccl_stand_in.h"

namespace lockstep::probes::nccl {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::SizeIs;

void on_proxy(auto work) { std::jthread{work}; }

bool is_queued(const Call& call) { return (call.flags & Call::kQueued) != 0; }

class NcclPlugin : public ProbeTest, public testing::WithParamInterface<int> {
 protected:
  static constexpr uint64_t kId = 0xfeed'0000'0000'beef;
  static constexpr int kPlace = 1;

  [[nodiscard]] const GroupRow& last_group() const { return ring->group_rows[ring->groups - 1]; }

  std::optional<StandIn> nccl{std::in_place, GetParam(), kId, 4, kPlace, "data"};
};

INSTANTIATE_TEST_SUITE_P(Version, NcclPlugin, testing::Values(4, 5), testing::PrintToStringParamName());

TEST_P(NcclPlugin, JoinsAndLeavesTheCommunicatorsGroup) {
  const GroupRow& row = last_group();
  EXPECT_THAT(std::tuple(row.id, row.size, row.place, row.library), FieldsAre(kId, 4, kPlace, kLockstepNccl));
  EXPECT_STREQ(row.name.data(), "data");
  EXPECT_EQ(StandIn::mask(), 71);
  nccl.reset();
  EXPECT_EQ(row.state, GroupRow::kLeft);
}

TEST_P(NcclPlugin, ACollectiveLastsFromItsFirstChannelToItsLast) {
  StagedTask task;
  nccl->launch(task);
  const Call queued = ring.in_flight().at(0);
  EXPECT_TRUE(is_queued(queued));

  on_proxy([&] { nccl->stop_channel(nccl->start_channel(task, 0)); });
  const Call started = ring.in_flight().at(0);
  EXPECT_FALSE(is_queued(started));
  EXPECT_GT(started.start_ns, queued.start_ns);

  on_proxy([&] { nccl->stop_channel(nccl->start_channel(task, 1)); });
  EXPECT_EQ(ring.drain().at(0).start_ns, started.start_ns);
}

TEST_P(NcclPlugin, DescribesTasksAndNumbersCollectivesAcrossFunctions) {
  std::array<StagedTask, 7> tasks{{{"AllReduce", 10, "ncclBfloat16"},
                                   {"ReduceScatter", 10, "ncclFloat32"},
                                   {"Broadcast", 10, "ncclInt8", 3},
                                   {"Send", 10, "Unknown", 2, 1},
                                   {"Recv", 10, "ncclInt64", 0, 1},
                                   {"AllGather", 10, "ncclFloat4"},
                                   {"Novelty", 10, "ncclFloat8e5m2"}}};
  // The device may be done before NCCL stops the tasks.
  nccl->launch(tasks, [&] {
    on_proxy([&] {
      for (const StagedTask& task : tasks) nccl->run(task);
    });
  });
  std::vector<std::array<int64_t, 5>> seen;
  for (const Call& call : ring.drain())
    seen.push_back({call.sequence, call.op, call.bytes, call.type, call.peer});
  EXPECT_THAT(seen, ElementsAre(ElementsAre(1, kLockstepAllReduce, 20, kLockstepBfloat16, -1),
                                ElementsAre(2, kLockstepReduceScatter, 160, kLockstepFloat32, -1),
                                ElementsAre(3, kLockstepBroadcast, 10, kLockstepInt8, 3),
                                ElementsAre(0, kLockstepSend, 10, kLockstepUint8, 2),
                                ElementsAre(0, kLockstepRecv, 80, kLockstepInt64, 0),
                                ElementsAre(4, kLockstepAllGather, -1, kLockstepUnknownType, -1),
                                ElementsAre(5, kLockstepOther, 10, kLockstepFloat8, -1)));
}

TEST_P(NcclPlugin, WhatNoChannelWillReportEndsAtOnce) {
  std::array<StagedTask, 2> tasks{{{.function = "Send", .peer = kPlace}, {.channels = 0}}};
  nccl->launch(tasks, [] {});
  EXPECT_THAT(ring.drain(), ElementsAre(testing::Truly(is_queued), testing::Truly(is_queued)));
}

TEST_P(NcclPlugin, DoesNotWaitForChannelsThatAMessageLeavesEmpty) {
  // 9 units of 4 KiB over 4 channels are 3, 3, 3 and 0.
  StagedTask task{"Send", size_t{9} * 4096, "ncclInt8", 2, 4};
  nccl->launch(task);
  on_proxy([&] { nccl->run(task, 2, [] {}); });
  EXPECT_THAT(ring.in_flight(), SizeIs(1));
  on_proxy([&] { nccl->run(task, 1, [] {}); });
  EXPECT_THAT(ring.drain(), SizeIs(1));
}

TEST_P(NcclPlugin, FollowsAReductionInTheNetworkWithoutItsCountOfChannels) {
  StagedTask task{.channels = 0, .algorithm = "COLLNET_DIRECT"};
  nccl->launch(task);
  on_proxy([&] {
    void* slow = nccl->start_channel(task, 0);
    nccl->run(task, 3, [] {});
    EXPECT_THAT(ring.in_flight(), SizeIs(1));
    nccl->stop_channel(slow);
  });
  EXPECT_FALSE(is_queued(ring.drain().at(0)));
}

TEST_P(NcclPlugin, ALaterKernelEndsTasksWhoseEventsWentMissing) {
  StagedTask unreported;
  StagedTask unstopped;
  std::array<StagedTask, 2> together;
  nccl->launch(unreported);
  nccl->launch(unstopped);
  nccl->launch(together, [] {});
  on_proxy([&] {
    void* late = nccl->start_channel(unstopped, 0);
    nccl->run(together[1]);
    EXPECT_THAT(ring.drain(), SizeIs(3));
    nccl->stop_channel(late);
    nccl->run(unreported);
    EXPECT_THAT(ring.drain(), SizeIs(0));
    EXPECT_EQ(ring.in_flight().at(0).sequence, 3) << "tasks of one kernel end in any order";
    nccl->run(together[0]);
  });
}

TEST_P(NcclPlugin, EachReplayOfAGraphIsACall) {
  StagedTask captured;
  std::vector<StagedTask> replays;
  for (int replay = 0; replay < 3; ++replay) {
    std::jthread([&] { nccl->launch(captured); }).join();  // CUDA's callback thread
    replays.push_back(captured);
  }
  on_proxy([&] {
    for (const StagedTask& replay : replays) nccl->run(replay);
  });
  EXPECT_EQ(ring.drain().at(2).sequence, 3);
}

TEST_P(NcclPlugin, TouchesNothingOfAnotherProcess) {
  constexpr uint64_t kProxyOperationEvent = 8;
  void* foreign = std::bit_cast<void*>(uint64_t{0x7fff'dead'0000});
  nccl->stop(nccl->start({.type = kProxyOperationEvent, .parent = foreign}, foreign));
  nccl->stop(nccl->start({.type = kChannelEvent, .parent = foreign}, foreign));
  EXPECT_THAT(ring.drain(), SizeIs(0));
}

TEST_P(NcclPlugin, FinalizeEndsOpenCallsAndLateEventsAreHarmless) {
  StandIn sharing_the_proxy(GetParam(), kId + 1, 2, 0);
  StagedTask task;
  nccl->launch(task);
  void* channel = nccl->start_channel(task, 0);
  nccl.reset();
  EXPECT_THAT(ring.drain(), SizeIs(1));
  sharing_the_proxy.stop_channel(channel);
  sharing_the_proxy.run(task);
  EXPECT_THAT(ring.drain(), SizeIs(0));
}

TEST_P(NcclPlugin, IgnoresGroupsOfOneAndFurtherGpusOfTheProcess) {
  const int32_t groups = ring->groups;
  for (const auto& [id, size] : {std::pair(kId + 1, 1), std::pair(kId, 4)}) {
    StandIn other(GetParam(), id, size, 0);
    StagedTask task;
    other.launch(task);
    other.run(task);
  }
  EXPECT_EQ(ring->groups, groups);
  EXPECT_THAT(ring.drain(), SizeIs(0));
}

TEST_P(NcclPlugin, KeepsCountWhenTheHostRunsFarAheadOfTheProxyThread) {
  std::vector<StagedTask> tasks(20'000);
  std::atomic<size_t> launched = 0;
  std::jthread proxy([&] {
    while (launched < 5000) std::this_thread::yield();
    for (size_t next = 0; next < tasks.size(); ++next) {
      while (launched <= next) std::this_thread::yield();
      nccl->run(tasks[next]);
    }
  });
  for (StagedTask& task : tasks) nccl->launch({&task, 1}, [&] { ++launched; });
  proxy.join();
  EXPECT_EQ(last_group().entered, tasks.size());
  EXPECT_EQ(ring.drain().size() + dropped(), tasks.size());
}

TEST_P(NcclPlugin, RecordsWithoutAllocating) {
  const int64_t before = allocations();
  for (int call = 0; call < 5000; ++call) {
    StagedTask task;
    nccl->launch(task);
    nccl->run(task);
  }
  EXPECT_EQ(allocations(), before);
  EXPECT_THAT(ring.drain(), SizeIs(5000));
}

}  // namespace
}  // namespace lockstep::probes::nccl
