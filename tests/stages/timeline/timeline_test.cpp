#include <gmock/gmock.h>

#include "core/algorithms.h"
#include "tests/support/traces.h"

namespace lockstep::testing {
namespace {

using ::testing::ElementsAre;
using timeline::Call;
using timeline::Timeline;

TEST(Timeline, PutsAKernelInTheStepThatLaunchedIt) {
  const Timeline timeline = timeline_of(
      {step(1, 0, 100), step(2, 100, 100), launch(90, 1), kernel("ncclKernel_AllReduce", 120, 30, 1)});
  EXPECT_EQ(timeline.calls.at(0).step.number, 1);
  EXPECT_EQ(timeline.steps.at(0).work, (Interval{0us, 150us}));
}

TEST(Timeline, PutsAKernelFromBeforeTheCaptureInNoStep) {
  const Timeline timeline = timeline_of(
      {step(1, 0, 100), kernel("ncclKernel_AllReduce", 5, 5, 1), launch(20, 2), kernel("gemm", 30, 5, 2)});
  EXPECT_FALSE(timeline.calls.at(0).step.valid());
}

TEST(Timeline, LearnsWhatABareKernelIsFromTheSpansAroundItsLaunch) {
  const Timeline timeline = timeline_of({
      span("user_annotation", "nccl:all_to_all", 10, 10,
           R"("Input Dims": [[4, 8]], "Input type": ["float"])"),
      span("user_annotation", "nccl:broadcast", 10, 10, "", 2),  // another thread's
      launch(12, 1),
      kernel("ncclKernel_SendRecv", 30, 5, 1),
  });
  const Call& call = *std::ranges::find(timeline.calls, true, &Call::timed);
  EXPECT_EQ(call.op, Op::kAllToAll);
  EXPECT_EQ(call.size, ByteCount(128));
}

TEST(Timeline, TakesAGroupsMembersFromTheHeader) {
  const Timeline timeline = timeline_of(
      {span(
           "cpu_op", "record_param_comms", 10, 10,
           R"("Collective name": "allreduce", "In msg nelems": 3, "dtype": "Half", "Process Group Name": "7", "Seq": 41)"),
       launch(12, 1), kernel("ncclDevKernel_Generic", 30, 5, 1)},
      R"("distributedInfo": {"pg_config": [{"pg_name": "7", "ranks": "[0, 2]"}]},)");
  const Call& call = timeline.calls.at(0);
  EXPECT_EQ(call.group, (Group{.name = "7", .members = RankSet::strided(0, 2, 2)}.key()));
  EXPECT_EQ(call.size, ByteCount(6));
  EXPECT_EQ(call.sequence, 41);
}

TEST(Timeline, KeepsThePlaceOfACallWhoseKernelWasLost) {
  const Timeline timeline = timeline_of({span("user_annotation", "nccl:all_reduce", 10, 5), launch(11, 1),
                                         span("user_annotation", "nccl:all_reduce", 20, 5), launch(21, 2),
                                         kernel("ncclKernel_AllReduce", 30, 5, 2)});
  EXPECT_THAT(project(timeline.calls, &Call::timed), ElementsAre(false, true));
}

TEST(Timeline, TellsApartStepsWithOneNumberInTwoCaptures) {
  const std::vector<Trace> captures{trace_of(document({step(2, 0, 10)})),
                                    trace_of(document({step(2, 500, 10)}))};
  EXPECT_THAT(project(timeline::build_timeline(TraceRank(0), captures).steps, &timeline::Step::id),
              ElementsAre(StepId{0, 2}, StepId{1, 2}));
}

TEST(Timeline, AHostOperatorThatWaitsForACallIsNotBusy) {
  const Timeline timeline = timeline_of(
      {span("cpu_op", "aten::mm", 0, 10), span("cpu_op", "ReduceFunction", 10, 50),
       span("cpu_op", "c10d::allreduce_", 11, 2), span("user_annotation", "gloo:all_reduce", 13, 45, "", 2)});
  EXPECT_THAT(timeline.busy.parts(), ElementsAre(Interval{0us, 10us}));
}

}  // namespace
}  // namespace lockstep::testing
