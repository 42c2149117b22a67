#include <gmock/gmock.h>

#include <random>

#include "tests/support/scripted_job.h"

namespace lockstep::live {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct LiveSlowness : testing::Test, ScriptedJob {
  LiveSlowness() : ScriptedJob(4) {}

  // Work of `usual`, give or take 3%, and on rank 2 longer by `slowdown`.
  void noisy_step(Nanos usual, double slowdown = 0) {
    step([&](int rank) {
      return round_nanos(as_double(usual) * (1 + (rank == 2 ? slowdown : 0)) *
                         std::normal_distribution(1.0, 0.03)(dice));
    });
  }

  // `one_step` takes the slowdown.
  int steps_until_alert(const std::function<void(double)>& one_step, double slowdown, int most = 60) {
    for (int i = 0; i < 60; ++i) one_step(0);
    EXPECT_THAT(alerts.lines, IsEmpty());
    int steps = 0;
    for (; steps < most && alerts.lines.empty(); ++steps) one_step(slowdown);
    return steps;
  }

  std::mt19937 dice{1};
};

TEST_F(LiveSlowness, IsRaisedOnceWithin20StepsAndWithdrawnWhenTheRankRecovers) {
  EXPECT_LE(steps_until_alert([&](double slowdown) { noisy_step(50ms, slowdown); }, 0.4), 20);
  for (int i = 0; i < 200; ++i) noisy_step(50ms, 0.4);
  EXPECT_THAT(alerts.lines, ElementsAre("slow_rank compute 2"));
  for (int i = 0; i < 100; ++i) noisy_step(50ms);
  EXPECT_THAT(alerts.lines, ElementsAre("slow_rank compute 2", "recovered 2"));
}

TEST_F(LiveSlowness, StepsAreToldFromThePatternOfCalls) {
  const auto layers = [&](double slowdown) {
    noisy_step(30ms, slowdown);  // only the loader is slow
    for (int layer = 0; layer < 3; ++layer) step([](int /*rank*/) { return 15ms; }, Op::kAllGather);
  };
  EXPECT_LE(steps_until_alert(layers, 1.5), 20);
  EXPECT_THAT(alerts.lines, ElementsAre("slow_rank compute 2"));
}

TEST_F(LiveSlowness, StepsAreToldFromTheWorkBetweenLikeCalls) {
  const auto buckets = [&](double slowdown) {
    noisy_step(60ms, slowdown);
    steps(11, 50us);
  };
  EXPECT_LE(steps_until_alert(buckets, 0.5), 20);
  EXPECT_THAT(alerts.lines, ElementsAre("slow_rank compute 2"));
}

TEST_F(LiveSlowness, ASmallExcessHasToLast) {
  const int steps = steps_until_alert([&](double slowdown) { noisy_step(100ms, slowdown); }, 0.16, 600);
  EXPECT_GT(steps, 100);
  EXPECT_THAT(alerts.lines, ElementsAre("slow_rank compute 2"));
}

TEST_F(LiveSlowness, ShortSpellsAndSinglePausesAreNone) {
  for (int round = 0; round < 10; ++round) {
    for (int i = 0; i < 70; ++i) noisy_step(30ms);
    for (int i = 0; i < 6; ++i) noisy_step(30ms, 1);
    for (int i = 0; i < 70; ++i) noisy_step(30ms);
    noisy_step(30ms, 50);
  }
  EXPECT_THAT(alerts.lines, IsEmpty());
}

TEST_F(LiveSlowness, RanksThatTakeCoresFromEachOtherAreNone) {
  for (Rank& rank : ranks) rank.report.rank.host = "node";
  restart_collector();
  for (int i = 0; i < 1000; ++i) {
    for (const int rank : {1, 2}) ranks[rank].report.sample.run_queue += 30ms;
    step([](int rank) { return rank == 1 || rank == 2 ? 60ms : 30ms; });
  }
  EXPECT_THAT(alerts.lines, IsEmpty());
}

TEST_F(LiveSlowness, ARankThatAnotherProgramKeepsFromItsCoreIsTheHosts) {
  for (int i = 0; i < 200; ++i) {
    ranks[2].report.sample.run_queue += 30ms;
    for (Rank& rank : ranks) rank.report.sample.cpu += 30ms;
    noisy_step(30ms, 1);
  }
  EXPECT_THAT(alerts.lines, ElementsAre("slow_rank host 2"));
}

}  // namespace
}  // namespace lockstep::live
