#include <gmock/gmock.h>

#include "stages/metrics/registry.h"
#include "tests/support/traces.h"

namespace lockstep::testing {
namespace {

using ::testing::HasSubstr;
using Events = std::vector<std::string>;

metrics::RankPartials map_rank(int rank, const std::string& text) {
  const Trace trace = trace_of(text);
  return metrics::map_rank({{&trace, 1}, timeline::build_timeline(TraceRank(rank), {&trace, 1})});
}

MetricValue evaluate(std::string_view name, std::vector<metrics::RankPartials> ranks) {
  RunResult run;
  metrics::reduce_ranks(std::move(ranks), run);
  return *std::ranges::find(run.metrics, name, &MetricValue::name);
}

MetricValue evaluate(std::string_view name, const Events& events) {
  return evaluate(name, {map_rank(0, document(events))});
}

// The inner steps are [100, 200) and [200, 400).
Events four_steps() {
  return {step(0, 0, 100),          step(1, 100, 100),       step(2, 200, 200),
          step(3, 400, 900),        kernel("ncclA", 90, 30),  // 20 of it in step 1
          kernel("ncclB", 110, 20),                           // 10 more
          kernel("gemm", 120, 50),                            // beside ncclB for 10
          kernel("ncclA", 300, 10), kernel("gemm", 320, 30), span("gpu_memcpy", "Memcpy", 300, 10)};
}

// These values pin each metric's version: if one changes, so must the other.
TEST(Metrics, HaveTheValuesWorkedOutByHand) {
  const std::map<std::string, std::pair<int, double>> expected{
      {"avg_step_time", {1, 150e-6}},
      {"total_communication_time", {1, (30e-6 + 10e-6) / 2}},
      {"communication_fraction", {1, (100.0 * 50 / 100 + 100.0 * 10 / 40) / 2}},
      {"compute_comm_overlap", {1, 100.0 * 10 / 40}},
  };
  for (const metrics::Metric& metric : metrics::registry()) {
    const auto [version, value] = expected.at(metric.info.name);
    EXPECT_EQ(metric.info.version, version) << metric.info.name;
    EXPECT_DOUBLE_EQ(evaluate(metric.info.name, four_steps()).value.value(), value) << metric.info.name;
  }
}

TEST(Metrics, UseBothOfTwoSteps) {
  EXPECT_DOUBLE_EQ(*evaluate("avg_step_time", {step(0, 0, 10), step(1, 10, 30)}).value, 20e-6);
}

TEST(Metrics, NeverPutMoreCommunicationInAStepThanItsLength) {
  EXPECT_DOUBLE_EQ(*evaluate("total_communication_time", {step(0, 0, 10), kernel("nccl", 5, 50)}).value,
                   10e-6);
}

TEST(Metrics, CountTheHostsWorkAsComputeUnderGloo) {
  const Events events{step(0, 0, 100), span("user_annotation", "gloo:all_reduce", 50, 40, "", 2),
                      span("cpu_op", "aten::mm", 40, 20)};
  EXPECT_DOUBLE_EQ(*evaluate("compute_comm_overlap", events).value, 25);
  EXPECT_DOUBLE_EQ(*evaluate("communication_fraction", events).value, 100.0 * 40 / (40 + 70));
}

TEST(Metrics, SayWhyTheyHaveNoValue) {
  const MetricValue host_only =
      evaluate("total_communication_time", {step(0, 0, 9), span("user_annotation", "nccl:all_reduce", 1, 1)});
  EXPECT_FALSE(host_only.value);
  EXPECT_THAT(host_only.reason, HasSubstr("no kernels"));
  EXPECT_THAT(evaluate("avg_step_time", {kernel("gemm", 0, 1)}).reason, HasSubstr("no steps"));
}

TEST(Metrics, UseARankThatIsCutShortOnlyForWantOfOthers) {
  const std::string cut = document({step(0, 0, 30), step(1, 30, 30)});
  const metrics::RankPartials damaged = map_rank(1, cut.substr(0, cut.size() - 9));
  EXPECT_DOUBLE_EQ(*evaluate("avg_step_time", {damaged}).value, 30e-6);
  const MetricValue both = evaluate("avg_step_time", {damaged, map_rank(0, document({step(0, 0, 10)}))});
  EXPECT_DOUBLE_EQ(*both.value, 10e-6);
  EXPECT_EQ(both.ranks, 1);
}

}  // namespace
}  // namespace lockstep::testing
