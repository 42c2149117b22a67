#include "stages/align/align.h"

#include <gmock/gmock.h>

#include <random>

#include "core/algorithms.h"
#include "tests/support/roster.h"
#include "tests/support/traces.h"

namespace lockstep::testing {
namespace {

using align::Alignment;
using align::CallTiming;
using ::testing::Each;
using ::testing::ElementsAre;
using timeline::Timeline;

Alignment aligned(std::vector<Timeline> timelines) {
  SoloExchange alone;
  return align::align({alone}, roster_of(timelines), timelines);
}

// One all-reduce a step, which rank 1 joins 300 us after rank 0.
RankScript regular(int rank, int steps, int step_us = 1000) {
  RankScript script(rank);
  for (int i = 0; i < steps; ++i) {
    const int begin = i * step_us;
    script.step(i, begin, begin + step_us)
        .call(Op::kAllReduce, "0-1", begin + 500 + (300 * rank), begin + 900);
  }
  return script;
}

TEST(Align, RecoversAnOffsetOfSecondsAndStillSeesWhoIsLate) {
  const Alignment alignment = aligned({regular(0, 5).build(), regular(1, 5).build(-3s)});
  EXPECT_EQ(alignment.clocks.of({CaptureId(0), TraceRank(1)}).ahead.at(0ns), -3s);
  EXPECT_THAT(project(alignment.timings[0], &CallTiming::wait), Each(300us));
  EXPECT_THAT(project(alignment.timings[1], &CallTiming::wait), Each(0us));
  EXPECT_THAT(project(alignment.collectives, &CollectiveRow::transfer), Each(100us));
  EXPECT_THAT(project(alignment.collectives, &CollectiveRow::last_rank), Each(TraceRank(1)));
}

TEST(Align, FollowsADriftThatGrowsFarBeyondTheCalls) {
  const Alignment alignment =
      aligned({regular(0, 60, 1'000'000).build(), regular(1, 60, 1'000'000).build(5ms, 40e-6)});
  EXPECT_NEAR(alignment.clocks.of({CaptureId(0), TraceRank(1)}).ahead.drift, 40e-6, 1e-9);
  EXPECT_EQ(alignment.coverage.matched_calls, 120);
  for (const CallTiming& timing : alignment.timings[0]) EXPECT_LE(abs(timing.wait - 300us), 1us);
}

TEST(Align, LeavesAClockAloneThatIsWithinTheResolution) {
  const Alignment alignment = aligned({regular(0, 5).build(), regular(1, 5).build(4us)});
  EXPECT_EQ(alignment.clocks.of({CaptureId(0), TraceRank(1)}).ahead.at(0ns), 0ns);
}

TEST(Align, ChainsClocksThroughGroups) {
  const Alignment alignment = aligned(
      {RankScript(0).call(Op::kAllReduce, "0,2", 0, 100).build(),
       RankScript(1).call(Op::kAllReduce, "1-2", 200, 300).build(7ms),
       RankScript(2).call(Op::kAllReduce, "0,2", 0, 100).call(Op::kAllReduce, "1-2", 200, 300).build(-2ms)});
  EXPECT_EQ(alignment.clocks.of({CaptureId(0), TraceRank(1)}).ahead.at(0ns), 7ms);
}

TEST(Align, MatchesByTimeInAStepInWhichTheRanksCountDifferently) {
  RankScript extra = regular(1, 3);
  extra.call(Op::kAllReduce, "0-1", 2950, 2960);
  const Alignment alignment = aligned({regular(0, 3).build(), extra.build()});
  EXPECT_THAT(project(alignment.timings[1], &CallTiming::matched), ElementsAre(true, true, true, false));
  EXPECT_THAT(project(alignment.collectives, &CollectiveRow::basis),
              ElementsAre(MatchBasis::kOrderInStep, MatchBasis::kOrderInStep, MatchBasis::kTime));
}

TEST(Align, RefusesCallsThatCannotBeOneCollective) {
  RankScript strayed = regular(1, 30);
  strayed.last_call().span = strayed.last_call().span.shifted(-700us);  // ends before rank 0 starts
  EXPECT_EQ(aligned({regular(0, 30).build(), strayed.build()}).coverage.collectives, 29);
}

TEST(Align, MatchesBySequenceNumberWhereWindowsDiffer) {
  std::vector<Timeline> timelines;
  for (const int first : {5, 7}) {
    RankScript script(first == 5 ? 0 : 1);
    for (int sequence = first; sequence <= 9; ++sequence) {
      script.call(Op::kAllGather, "0-1", sequence * 1000, (sequence * 1000) + 100).last_call().sequence =
          sequence;
    }
    timelines.push_back(script.build());
  }
  const Alignment alignment = aligned(timelines);
  EXPECT_THAT(project(alignment.timings[0], &CallTiming::matched),
              ElementsAre(false, false, true, true, true));
  EXPECT_THAT(project(alignment.collectives, &CollectiveRow::basis), Each(MatchBasis::kSequence));
}

TEST(Align, ABroadcastMemberDoesNotWaitForThoseWhoComeAfterItsEnd) {
  const auto member = [](int rank, int begin, int end) {
    return RankScript(rank).call(Op::kBarrier, "0-2", 0, 10).call(Op::kBroadcast, "0-2", begin, end).build();
  };
  const Alignment alignment = aligned({member(0, 100, 300), member(1, 250, 310), member(2, 900, 950)});
  EXPECT_EQ(alignment.timings[0][1].wait, 150us);
}

TEST(Align, FlagsALateEndOnlyWhereAllShouldEndTogether) {
  const auto member = [](int rank) {
    RankScript script(rank);
    for (int i = 0; i < 9; ++i) {
      const int begin = i * 10'000;
      const int late = i == 4 && rank == 2 ? 2000 : 0;
      script.step(i, begin, begin + 10'000)
          .call(Op::kAllReduce, "0-2", begin, begin + 200 + late)
          .call(Op::kBroadcast, "0-2", begin + 3000, begin + 3200 + (2000 * rank));
    }
    return script.build(rank == 1 ? 5ms : 0ms);
  };
  const Alignment alignment = aligned({member(0), member(1), member(2)});
  EXPECT_EQ(alignment.coverage.uneven_collectives, 1);
  const auto flagged = std::ranges::find(alignment.collectives, TraceRank(2), &CollectiveRow::late_end_rank);
  ASSERT_NE(flagged, alignment.collectives.end());
  EXPECT_EQ(std::pair(flagged->op, flagged->step.number), std::pair(Op::kAllReduce, 4));
}

TEST(Align, GivesRanksThatCountStepsFromTheirOwnStartTheSameNumbers) {
  const auto member = [](int rank, int first) {
    RankScript script(rank);
    for (int i = first; i < 12; ++i) {
      const int end = (i * 10'000) + (i * i * i * 37 % 900);  // irregular, and the same on both
      script.step(i - first, end - 5000, end).call(Op::kAllReduce, "0-1", end - 100, end);
    }
    return script.build(rank * 2s);
  };
  const Alignment alignment = aligned({member(0, 0), member(1, 3)});
  EXPECT_EQ(alignment.clocks.of({CaptureId(0), TraceRank(1)}).ahead.at(0ns), 2s);
  EXPECT_EQ(alignment.coverage.matched_calls, 18);
  EXPECT_EQ(alignment.coverage.unobserved_calls, 3);
}

TEST(Align, KeepsStepNumbersThatOnlyNoiseSpeaksAgainst) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<Timeline> timelines;
    for (int rank = 0; rank < 6; ++rank) {
      RankScript script(rank);
      for (int i = 0; i < 10; ++i) {
        const int begin = i * 60'000;
        script.step(i, begin, begin + 60'000)
            .call(Op::kAllReduce, "0-5", begin + 40'000, begin + 50'000 + static_cast<int>(random() % 4000));
        script.last_call().backend = Backend::kHost;
      }
      timelines.push_back(script.build(random() % 3000 * 1ms));
    }
    ASSERT_EQ(aligned(timelines).coverage.collectives, 10) << "trial " << trial;
  }
}

TEST(Align, FindsDriftFromACallThatComesOnceInEachOfAFewSteps) {
  const Alignment alignment =
      aligned({regular(0, 6, 2'000'000).build(), regular(1, 6, 2'000'000).build(5ms, 40e-6)});
  EXPECT_NEAR(alignment.clocks.of({CaptureId(0), TraceRank(1)}).ahead.drift, 40e-6, 1e-9);
}

TEST(Align, MarksACollectiveThatLacksAMember) {
  const auto member = [](int rank) { return RankScript(rank).call(Op::kAllReduce, "0-2", 0, 10).build(); };
  const CallTiming timing = aligned({member(0), member(1)}).timings[0][0];
  EXPECT_TRUE(timing.matched());
  EXPECT_FALSE(timing.complete);
}

}  // namespace
}  // namespace lockstep::testing
