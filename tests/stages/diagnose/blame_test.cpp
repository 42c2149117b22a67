#include <gmock/gmock.h>

#include <random>

#include "stages/diagnose/survey.h"
#include "tests/support/roster.h"
#include "tests/support/traces.h"

namespace lockstep::testing {
namespace {

using diagnose::Survey;
using timeline::Timeline;

Survey surveyed(std::vector<Timeline> timelines) {
  SoloExchange alone;
  const Roster roster = roster_of(timelines);
  return diagnose::survey({alone}, roster, timelines, align::align({alone}, roster, timelines));
}

Nanos blame_of(const Survey& survey, int rank) { return survey.ranks.at(rank).row.blame; }

// Rank 0 computes 300 us too long and holds rank 1, which is then late for rank 2.
TEST(Blame, PassesThroughAVictimToTheRankThatBeganIt) {
  const Survey survey = surveyed({
      RankScript(0).step(0, 0, 600).compute(0, 400).call(Op::kAllReduce, "0-1", 400, 410).build(),
      RankScript(1)
          .step(0, 0, 600)
          .compute(0, 100)
          .call(Op::kAllReduce, "0-1", 100, 410)
          .call(Op::kAllReduce, "1-2", 410, 420)
          .build(),
      RankScript(2)
          .step(0, 0, 600)
          .compute(0, 100)
          .call(Op::kAllReduce, "2-3", 100, 110)
          .call(Op::kAllReduce, "1-2", 110, 420)
          .build(),
      RankScript(3).step(0, 0, 600).compute(0, 100).call(Op::kAllReduce, "2-3", 100, 110).build(),
  });
  const diagnose::RankBlame& culprit = survey.blame.ranks.at(TraceRank(0));
  EXPECT_EQ(culprit.direct, 300us);
  EXPECT_EQ(culprit.knock_on, 300us);
  EXPECT_EQ(culprit.through.at(TraceRank(1)), 300us);
  EXPECT_EQ(blame_of(survey, 1), 0us);
  EXPECT_EQ(survey.blame.unexplained, 0us);
}

TEST(Blame, IsSharedByRanksThatAreLateTogether) {
  const auto member = [](int rank, int arrival) {
    return RankScript(rank)
        .step(0, 0, 600)
        .compute(0, arrival)
        .call(Op::kAllReduce, "0-2", arrival, 510)
        .build();
  };
  const Survey survey = surveyed({member(0, 100), member(1, 480), member(2, 500)});
  EXPECT_EQ(blame_of(survey, 1), 190us);
  EXPECT_EQ(blame_of(survey, 2), 190us + 20us + 20us);
}

TEST(Blame, IgnoresWaitingThatComputationHides) {
  const Survey survey = surveyed({
      RankScript(0).step(0, 0, 600).compute(0, 350).call(Op::kAllReduce, "0-1", 100, 410).build(),
      RankScript(1).step(0, 0, 600).compute(0, 400).call(Op::kAllReduce, "0-1", 400, 410).build(),
  });
  EXPECT_EQ(survey.ranks[0].row.wait, 300us);
  EXPECT_EQ(survey.blame.wait, 50us);
}

TEST(Blame, LeavesALateStartAndAnUnmatchedReceiveUnexplained) {
  const Survey survey = surveyed({
      RankScript(0).step(0, 0, 900).compute(0, 100).call(Op::kAllReduce, "0-1", 100, 610).build(),
      RankScript(1)
          .step(0, 200, 900)
          .call(Op::kRecv, "0-1", 200, 500)
          .compute(500, 600)
          .call(Op::kAllReduce, "0-1", 600, 610)
          .build(),
  });
  EXPECT_EQ(blame_of(survey, 1), 0us);
  EXPECT_EQ(survey.blame.unexplained, 500us);
}

// Six ranks, in pairs, triples and messages, with random work, gaps, transfers and overlap.
std::vector<Timeline> random_job(std::mt19937& random) {
  const std::vector<std::string> groups{"0-1", "2-3", "4-5", "0-4:2", "1-5:2", "0-5"};
  const auto up_to = [&random](int most) { return static_cast<int>(random() % most); };
  std::vector<RankScript> scripts{RankScript(0), RankScript(1), RankScript(2),
                                  RankScript(3), RankScript(4), RankScript(5)};
  std::vector<int> now(scripts.size());
  for (int step = 0; step < 4; ++step) {
    for (RankScript& script : scripts) script.step(step, step * 100'000, (step + 1) * 100'000);
    std::ranges::fill(now, step * 100'000);
    for (int call = 0; call < 12; ++call) {
      const std::string& group = groups[random() % groups.size()];
      const std::vector<TraceRank> members = RankSet::parse(group)->to_vector();
      int end = 0;
      for (const TraceRank rank : members) {
        const int begin = now[rank.index()] + up_to(50);
        now[rank.index()] = begin + up_to(900);
        scripts[rank.index()].compute(begin, now[rank.index()] + (up_to(3) == 0 ? up_to(400) : 0));
        end = std::max(end, now[rank.index()]);
      }
      end += 1 + up_to(200);
      const bool is_message = members.size() == 2 && up_to(2) == 0;
      for (const TraceRank rank : members) {
        const Op direction = rank == members[call % 2] ? Op::kSend : Op::kRecv;
        scripts[rank.index()].call(is_message ? direction : Op::kAllReduce, group,
                                   std::exchange(now[rank.index()], end), end);
      }
    }
  }
  std::vector<Timeline> timelines;
  timelines.reserve(scripts.size());
  for (const RankScript& script : scripts) timelines.push_back(script.build(up_to(5000) * 1us));
  return timelines;
}

TEST(Blame, AccountsForAllWaitingAndAllTime) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Survey survey = surveyed(random_job(random));
    Nanos accounted = survey.blame.unexplained + survey.pipeline_wait;
    Nanos waited{};
    for (const auto& [kind, tally] : survey.blame.transfers) accounted += tally.knock_on;
    for (const diagnose::RankProfile& rank : survey.ranks) {
      accounted += rank.row.blame;
      for (const StepRow& step : rank.steps) {
        waited += step.wait;
        ASSERT_EQ(step.own_work() + step.wait + step.transfer + step.other_communication, step.duration);
        ASSERT_GE(std::min({step.compute, step.idle, step.wait, step.transfer, step.other_communication}),
                  0ns);
      }
    }
    ASSERT_GT(waited, 1ms);
    ASSERT_EQ(survey.blame.wait, waited) << "trial " << trial;
    ASSERT_LE(abs(accounted - waited), 100ns) << "trial " << trial;  // each charge is rounded
  }
}

}  // namespace
}  // namespace lockstep::testing
