#include <gmock/gmock.h>

#include "tests/support/scripted_job.h"

namespace lockstep::live {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr Nanos kHangAfter = ScriptedJob::kHangAfter;

struct LiveHangs : testing::Test, ScriptedJob {
  LiveHangs() : ScriptedJob(4) {}

  void end_all() {
    for (int rank = 0; rank < 4; ++rank) end(rank);
  }
};

TEST_F(LiveHangs, AreRaisedOnceWithinASecondOfTheLimitAndWithdrawnWhenTheJobGoesOn) {
  steps(5);
  leave_waiting_for(2);
  pass(kHangAfter - 100ms);
  EXPECT_THAT(alerts.lines, IsEmpty());
  pass(1s);
  ASSERT_THAT(alerts.lines, ElementsAre("hang not_entered 2"));
  EXPECT_THAT(alerts.raised[0].finding.hosts, ElementsAre("node2"));
  pass(1min);
  enter(2);
  end_all();
  steps(100);
  EXPECT_THAT(alerts.lines, ElementsAre("hang not_entered 2", "recovered 2"));
}

TEST_F(LiveHangs, StartUpIsExcusedUntilTheGraceIsOver) {
  for (const Op op : {Op::kBarrier, Op::kBroadcast, Op::kBroadcast, Op::kBroadcast, Op::kReduce, Op::kReduce})
    step([](int /*rank*/) { return 1ms; }, op);
  leave_waiting_for(1);
  pass(settings.grace - 1s);
  EXPECT_THAT(alerts.lines, IsEmpty());
  pass(2s);
  EXPECT_THAT(alerts.lines, ElementsAre("hang not_entered 1"));
}

TEST_F(LiveHangs, ACheckpointOnAllRanksNeedNotEndAtOnce) {
  for (int round = 0; round < 3; ++round) {
    steps(30);
    step([](int rank) { return (rank == 0 ? 6 : 4) * kHangAfter; });
  }
  steps(30);
  EXPECT_THAT(alerts.lines, IsEmpty());
}

TEST_F(LiveHangs, ARankThatWritesIsExcusedUntilItStops) {
  steps(5);
  leave_waiting_for(0);
  for (int second = 0; second < 12; ++second) {
    ranks[0].report.sample.written_bytes += 100 << 20;
    pass(1s);
  }
  EXPECT_THAT(alerts.lines, IsEmpty());
  pass(3 * kHangAfter);
  EXPECT_THAT(alerts.lines, ElementsAre("hang not_entered 0"));
}

TEST_F(LiveHangs, DroppedRecordsAreNoneAndHideNone) {
  steps(5);
  ranks[1].drops = true;
  steps(500);
  ranks[1].drops = false;
  steps(100);
  EXPECT_THAT(alerts.lines, IsEmpty());
  ranks[1].drops = true;
  steps(10);
  leave_waiting_for(3);
  pass(kHangAfter + 1s);
  EXPECT_THAT(alerts.lines, ElementsAre("hang not_entered 3"));
}

TEST_F(LiveHangs, ALostAgentIsNoneUnlessOthersWaitForItsRanks) {
  steps(5);
  ranks[1].is_heard = false;
  steps(500);
  EXPECT_THAT(alerts.lines, IsEmpty());
  leave_waiting_for(1);
  pass(kHangAfter + 1s);
  EXPECT_THAT(alerts.lines, ElementsAre("hang silent 1"));
}

TEST_F(LiveHangs, ARankStoppedInMidCallIsNamedAndNotThoseThatItLeftThere) {
  steps(5);
  leave_waiting_for(-1);
  ranks[2].report.sample.state = ProcessState::kStopped;
  pass(1ms);
  end(0);
  enter(0);
  pass(kHangAfter + 1s);
  EXPECT_THAT(alerts.lines, ElementsAre("hang silent 2"));
}

TEST_F(LiveHangs, AJobThatIsSuspendedWholeIsNone) {
  steps(5);
  leave_waiting_for(3);
  for (const ProcessState state : {ProcessState::kStopped, ProcessState::kRunning}) {
    for (Rank& rank : ranks) rank.report.sample.state = state;
    pass(state == ProcessState::kStopped ? 1min : 1s);
  }
  EXPECT_THAT(alerts.lines, IsEmpty());
}

TEST_F(LiveHangs, AStrayCallIsBlamedEvenIfTheJobHangsMuchLater) {
  steps(5);
  for (int rank = 0; rank < 4; ++rank) enter(rank, rank == 3 ? Op::kBroadcast : Op::kAllReduce);
  end_all();
  steps(1000);
  leave_waiting_for(3);
  ranks[3].report.closed = true;
  pass(kHangAfter + 1s);
  ASSERT_THAT(alerts.lines, ElementsAre("hang mismatch 3"));
  EXPECT_THAT(alerts.raised[0].finding.summary, testing::HasSubstr("broadcast as call 6"));
}

TEST_F(LiveHangs, ARankThatPostsACallAndNeverWaitsIsNamed) {
  steps(5);
  leave_waiting_for(-1);
  ranks[1].report.open[0].awaited = 0ns;
  pass(kHangAfter + 1s);
  EXPECT_THAT(alerts.lines, ElementsAre("hang not_entered 1"));
}

TEST_F(LiveHangs, ReceivesThatNobodyWaitsForAreNone) {
  steps(5);
  enter(0, Op::kRecv, 1).awaited = 0ns;
  enter(2, Op::kRecv);  // a server
  pass(2 * settings.grace);
  EXPECT_THAT(alerts.lines, IsEmpty());
}

TEST_F(LiveHangs, WaitingForRanksThatStillWorkTogetherIsNone) {
  steps(5);
  enter(0, Op::kBarrier);
  enter(1, Op::kBarrier);
  for (int message = 0; message < 100; ++message) {
    enter(2, Op::kSend, 3);
    enter(3, Op::kRecv, 2);
    pass(1ms);
    end(2);
    end(3);
    pass(500ms);
  }
  EXPECT_THAT(alerts.lines, IsEmpty());
}

TEST_F(LiveHangs, RanksThatBothReceiveFirstAreADeadlock) {
  steps(5);
  enter(0, Op::kRecv, 1);
  enter(1, Op::kRecv, 0);
  enter(2);
  enter(3);
  pass(kHangAfter + 1s);
  EXPECT_THAT(alerts.lines, ElementsAre("hang deadlock 0-1"));
}

TEST_F(LiveHangs, OfACircleOnlyTheRankThatSkippedACallIsNamed) {
  const auto pass_message = [&] {
    enter(1, Op::kRecv, 0);
    enter(0, Op::kSend, 1);
    pass(1ms);
    end(0);
    end(1);
  };
  for (int round = 0; round < 20; ++round) {
    pass_message();
    steps(1);
  }
  pass_message();
  enter(1, Op::kRecv, 0);
  leave_waiting_for(1);
  pass(kHangAfter + 1s);
  EXPECT_THAT(alerts.lines, ElementsAre("hang deadlock 1"));
}

TEST_F(LiveHangs, AWrongRootIsAMismatch) {
  steps(5);
  for (int rank = 0; rank < 4; ++rank) enter(rank, Op::kBroadcast, rank == 2 ? 2 : 0);
  for (const int rank : {0, 2, 3}) {
    end(rank);
    enter(rank);
  }
  pass(kHangAfter + 1s);
  EXPECT_THAT(alerts.lines, ElementsAre("hang mismatch 2"));
}

TEST_F(LiveHangs, ARankThatKeepsTheJobFromEndingIsNamedAfterTheGrace) {
  steps(5);
  for (const int rank : {0, 1, 3}) ranks[rank].report.closed = true;
  pass(settings.grace - 1s);
  EXPECT_THAT(alerts.lines, IsEmpty());
  pass(2s);
  EXPECT_THAT(alerts.lines, ElementsAre("hang not_entered 2"));
}

TEST_F(LiveHangs, ACollectorThatStartsAgainDoesNotRaiseItAgain) {
  steps(5);
  leave_waiting_for(2);
  pass(kHangAfter + 1s);
  restart_collector();
  pass(1min);
  enter(2);
  end_all();
  steps(50);
  EXPECT_THAT(alerts.lines, ElementsAre("hang not_entered 2", "recovered 2"));
}

}  // namespace
}  // namespace lockstep::live
