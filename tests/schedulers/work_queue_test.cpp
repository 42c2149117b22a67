#include "schedulers/work_queue.h"

#include <gmock/gmock.h>

#include <latch>

namespace lockstep::schedulers {
namespace {

using ::testing::ElementsAre;

TEST(WorkQueue, StartsWithTheCostliest) {
  SoloExchange alone;
  std::vector<size_t> order;
  Progress last;
  run_tasks(
      {alone}, std::vector<int64_t>{2, 9, 2, 5}, [&](size_t task) { order.push_back(task); },
      [&](const Progress& progress) { last = progress; });
  EXPECT_THAT(order, ElementsAre(1, 3, 0, 2));
  EXPECT_EQ(last.tasks_done, 4);
  EXPECT_EQ(last.cost_done, 18);
}

TEST(WorkQueue, RunsTasksSideBySide) {
  SoloExchange alone;
  std::latch all_running(3);
  run_tasks({alone, 3}, std::vector<int64_t>(3), [&](size_t) { all_running.arrive_and_wait(); });
  EXPECT_TRUE(all_running.try_wait());
}

TEST(WorkQueue, StopsAtAFailure) {
  SoloExchange alone;
  int started = 0;
  const auto fail = [&](size_t) {
    ++started;
    throw Error("disk full");
  };
  EXPECT_THROW(run_tasks({alone}, std::vector<int64_t>(5), fail), AgreedFailure);
  EXPECT_EQ(started, 1);
}

}  // namespace
}  // namespace lockstep::schedulers
