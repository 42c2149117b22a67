#include <fmt/core.h>
#include <gmock/gmock.h>

#include "stages/metrics/meter.h"
#include "stages/metrics/registry.h"
#include "tests/support/measured.h"
#include "tests/support/traces.h"

namespace lockstep::testing {
namespace {

using ::testing::HasSubstr;
using Events = std::vector<std::string>;

Measured measure(const Events& events, const Workload& card = {}) {
  return Measured({document(events)}, card);
}

// Four steps of the same work. The inner ones are marked 1000 and 1200 us long; on rank 1, 1000 and 1220.
std::string rank_of_two(int rank) {
  const int late = 50 * rank;
  const std::array marks{0, 1000, 2000, 3200 + (20 * rank), 4200};
  Events events;
  int id = 0;
  for (int number = 0; number < 4; ++number) {
    const int at = number < 3 ? marks[number] : 3200;
    events.push_back(step(number, marks[number], marks[number + 1] - marks[number]));
    events.push_back(span("user_annotation", "enumerate(DataLoader)#x.__next__", at, 40));
    int launched = 42;
    const auto run = [&](std::string_view category, std::string_view name, int begin, int end,
                         const std::string& args) {
      events.push_back(launch(at + (launched += 2), ++id));
      events.push_back(span(category, name, at + begin, end - begin,
                            fmt::format(R"("correlation": {}, {})", id, args), 7 + launched));
    };
    run("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 50, 70, R"("bytes": 200000)");
    run("kernel", "gemm", 100, 300 + late, R"("blocks per SM": 0.5)");
    run("kernel", "ncclDevKernel_AllReduce", 300 + late, 400, call_args("allreduce", 250'000, "[0, 1]"));
    run("kernel", "ncclDevKernel_AllGather", 400, 450, call_args("_allgather_base", 125'000, "[0, 1]"));
    run("kernel", "ncclDevKernel_ReduceScatter", 450, 550, call_args("reduce_scatter", 250'000, "[0, 1]"));
    run("kernel", "ncclDevKernel_SendRecv", 550, 570, call_args("all_to_all", 150'000, "[0, 1]"));
    run("kernel", "ncclDevKernel_SendRecv", 570, 600,
        call_args(rank == 0 ? "send" : "recv", 30'000, "[0, 1]"));
    run("kernel", "fused_moe_kernel", 500, 700, R"("blocks per SM": 8)");
    run("gpu_memcpy", "Memcpy DtoD (Device -> Device)", 680, 720, R"("bytes": 4000000)");
    launched = 797;
    run("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", 880, 900, R"("bytes": 100000)");
  }
  return document(events);
}

// These values pin each metric's version: if one changes, so must the other.
TEST(Metrics, HaveTheValuesWorkedOutByHand) {
  const Workload card{.phase = WorkPhase::kTraining,
                      .moe = true,
                      .precision = "bf16",
                      .device = "nvidia_a100",
                      .parameters = 9e6,
                      .active_parameters = 1e6,
                      .embedding_parameters = 2e5,
                      .layers = 2,
                      .heads = 4,
                      .head_dim = 8,
                      .batch_size = 4,
                      .seq_len = 100,
                      .devices = 2,
                      .devices_per_node = 2,
                      .scale_up_bytes_per_second = 20e9};
  const ServingResult serving{.median_ttft = 50ms,
                              .p99_ttft = 90ms,
                              .median_tpot = 10ms,
                              .p99_tpot = 15ms,
                              .duration = 4s,
                              .output_tokens = 1000};
  const std::map<std::string, std::pair<int, double>> expected{
      {"avg_step_time", {1, 1105e-6}},
      {"step_time_p50", {1, 1100e-6}},
      {"step_time_p90", {1, 1214e-6}},
      {"step_time_p99", {1, 1219.4e-6}},
      {"slowest_rank_step_time", {1, 1110e-6}},
      {"ttft", {1, 0.05}},
      {"tpot", {1, 0.01}},
      {"ttft_p99", {1, 0.09}},
      {"tpot_p99", {1, 0.015}},
      {"mfu", {1, 100 * 400 * (6 * 8e5 + 12 * 2 * 4 * 8 * 100) / (1105e-6 * 2 * 312e12)}},
      {"tokens_per_second_per_device", {1, 400 / (1105e-6 * 2)}},
      {"output_tokens_per_second", {1, 250}},
      {"mean_sm_coverage", {1, 100 * (0.5 * 450 + 400) / 850}},
      {"dominant_kernel_concentration", {1, 100.0 * 450 / 1400}},
      {"moe_fraction", {1, 100.0 * 400 / 1400}},
      {"average_memory_bandwidth", {1, 4.3e6 / 80e3}},
      {"h2d_bandwidth", {1, 10}},
      {"d2h_bandwidth", {1, 5}},
      {"d2d_bandwidth", {1, 100}},
      {"memory_transfer_overhead", {1, 100.0 * 4 * 60 / 4050}},
      {"total_communication_time", {2, 275e-6}},
      {"communication_fraction", {2, 100.0 * 275 / 700}},
      {"compute_comm_overlap", {2, (100.0 * 100 / 300 + 100.0 * 100 / 250) / 2}},
      {"communication_wall_fraction", {1, (100.0 * 300 / 1100 + 100.0 * 250 / 1110) / 2}},
      {"exposed_communication_fraction", {1, (100.0 * 200 / 1100 + 100.0 * 150 / 1110) / 2}},
      {"bandwidth_utilization_allreduce_group_6", {1, 1e6 / 50e3}},
      {"bandwidth_utilization_allgather_group_6", {1, 0.5e6 / 50e3}},
      {"bandwidth_utilization_reducescatter_group_6", {1, 0.5e6 / 100e3}},
      {"bandwidth_utilization_alltoall_group_6", {1, 0.3e6 / 20e3}},
      {"bandwidth_utilization_peertopeer_group_6", {1, 0.12e6 / 30e3}},
      {"link_utilization", {1, 100 * (2 * 2.3e6 + 0.12e6) / (470e-6 * 20e9)}},
      {"collective_vol_allreduce_gb", {1, 1e-3}},
      {"collective_vol_allgather_gb", {1, 1e-3}},
      {"collective_vol_reducescatter_gb", {1, 1e-3}},
      {"collective_vol_alltoall_gb", {1, 0.6e-3}},
      {"collective_vol_total_gb", {1, 3.6e-3}},
      {"load_imbalance_ratio", {1, 450.0 / 400}},
      {"straggler", {1, 50.0 / 300}},
      {"step_wall_time", {1, 1105e-6}},
      {"step_compute_time", {1, 425e-6}},
      {"step_copy_time", {1, 60e-6}},
      {"step_unsplit_time", {1, 0}},
      {"step_transfer_time", {1, 150e-6}},
      {"step_wait_time", {1, 25e-6}},
      {"step_idle_time", {1, 445e-6}},
      {"idle_loader_time", {1, (40 + 20 / 4.0) * 1e-6}},  // one of the four steps reaches into the next load
      {"idle_host_time", {1, (5 + 80 + 200) * 1e-6}},
      {"idle_queue_time", {1, (5 + 30 + 80) * 1e-6}},
      {"idle_other_time", {1, 0}},
  };
  const Measured run({rank_of_two(0), rank_of_two(1)}, card, serving);
  for (const metrics::Metric& metric : metrics::registry()) {
    const std::string& name = metric.info.name;
    if (name.ends_with("_bw_utility")) continue;  // from replay: test_whatif.py holds these to the simulator
    const auto [version, value] = expected.at(name);
    EXPECT_EQ(metric.info.version, version) << name;
    EXPECT_NEAR(run.value(name), value, 1e-12 * value) << name << ": " << run[name].reason;
  }
  EXPECT_EQ(run["straggler"].detail, "rank 1 waits least");
  EXPECT_EQ(run["dominant_kernel_concentration"].detail, "gemm");
  EXPECT_EQ(run["mfu"].source, "kineto");
  EXPECT_EQ(run["ttft"].source, "benchmark");
  EXPECT_TRUE(run["mfu"].used_card);
  EXPECT_FALSE(run["avg_step_time"].used_card);
}

TEST(Metrics, ClipCommunicationToTheInnerStepsButNotItsShare) {
  const Measured run = measure({step(0, 0, 100), step(1, 100, 100), step(2, 200, 200), step(3, 400, 900),
                                kernel("ncclA", 90, 30), kernel("ncclB", 110, 20), kernel("gemm", 120, 50),
                                kernel("ncclA", 300, 10), kernel("gemm", 320, 30)});
  EXPECT_DOUBLE_EQ(run.value("total_communication_time"), (30e-6 + 10e-6) / 2);
  EXPECT_DOUBLE_EQ(run.value("communication_fraction"), (100.0 * 50 / 100 + 100.0 * 10 / 40) / 2);
  EXPECT_DOUBLE_EQ(run.value("compute_comm_overlap"), 100.0 * 10 / 40);
}

TEST(Metrics, DoNotSplitWhatOnlyOneMemberRecorded) {
  const Measured run = measure({step(0, 0, 100), kernel("gemm", 10, 20),
                                kernel("nccl", 60, 40, 0, call_args("allreduce", 1000, "[0, 1, 2, 3]"))});
  EXPECT_DOUBLE_EQ(run.value("step_unsplit_time"), 40e-6);
  EXPECT_DOUBLE_EQ(run.value("idle_other_time"), 40e-6);
  EXPECT_FALSE(run["step_wait_time"].value);
  EXPECT_FALSE(run["step_transfer_time"].value);
  EXPECT_DOUBLE_EQ(run.value("bandwidth_utilization_allreduce_group_6"), 1.5 * 4000 / 40e3);
  EXPECT_THAT(run["bandwidth_utilization_allreduce_group_6"].detail, HasSubstr("lower bound"));
}

TEST(Metrics, TellAnUnknownVolumeFromNone) {
  const Measured named = measure({step(0, 0, 100), kernel("ncclKernel_AllReduce_RING_LL", 10, 20)});
  EXPECT_THAT(named["collective_vol_allreduce_gb"].reason, HasSubstr("not recorded"));
  EXPECT_FALSE(named["collective_vol_total_gb"].value);
  EXPECT_EQ(named.value("collective_vol_allgather_gb"), 0);
  EXPECT_FALSE(
      measure({step(0, 0, 100), kernel("ncclDevKernel_Generic", 10, 20)})["collective_vol_allgather_gb"]
          .value);
  EXPECT_EQ(measure({step(0, 0, 100), kernel("nccl", 10, 20, 0, call_args("allreduce", 9, "[0]"))})
                .value("collective_vol_total_gb"),
            0);
}

TEST(Metrics, CountWhatAnExpertLayerLaunches) {
  const Events events{span("user_annotation", "moe", 0, 10), launch(5, 1), kernel("gemm", 20, 30, 1),
                      launch(15, 2), kernel("gemm", 50, 70, 2)};
  EXPECT_DOUBLE_EQ(measure(events, {.moe = true}).value("moe_fraction"), 30);
  EXPECT_THAT(measure(events)["moe_fraction"].reason, HasSubstr("moe is true"));
}

TEST(Metrics, FollowAnEnginesStepToItsKernels) {
  const Measured run =
      measure({span("user_annotation", "execute_context_0(0)_generation_1(1)", 0, 30), launch(1, 1),
               launch(2, 2), kernel("gemm", 20, 60, 1), kernel("nccl", 80, 20, 2)});
  EXPECT_DOUBLE_EQ(run.value("total_communication_time"), 20e-6);
  EXPECT_DOUBLE_EQ(run.value("communication_fraction"), 25);
  EXPECT_DOUBLE_EQ(run.value("compute_comm_overlap"), 0);
  EXPECT_DOUBLE_EQ(run.value("step_wall_time"), 100e-6);
  EXPECT_THAT(run["avg_step_time"].detail, HasSubstr("only launch their work; that takes 100 us"));
}

TEST(Metrics, CountTheHostsTimeAfterTheLastKernelAsIdle) {
  const Measured run = measure({step(0, 0, 100), launch(1, 1), kernel("gemm", 2, 10, 1)});
  EXPECT_DOUBLE_EQ(run.value("step_wall_time"), 100e-6);
  EXPECT_DOUBLE_EQ(run.value("idle_host_time"), 90e-6);
}

TEST(Metrics, LeaveOutCopiesThatTakeNoTime) {
  const auto copy = [](double length) {
    return span("gpu_memcpy", "Memcpy HtoD", 0, length, R"("bytes": 10000)");
  };
  EXPECT_DOUBLE_EQ(measure({copy(1), copy(0)}).value("average_memory_bandwidth"), 10);
}

TEST(Metrics, DoNotCallLostKernelsNoCommunication) {
  const Events events{step(0, 0, 100), kernel("gemm", 0, 50),
                      span("user_annotation", "nccl:all_reduce", 60, 5)};
  EXPECT_FALSE(measure(events)["total_communication_time"].value);
  EXPECT_EQ(Measured({document(events, R"("distributedInfo": {"rank": 0, "world_size": 1},)")})
                .value("total_communication_time"),
            0);
}

TEST(Metrics, CompareOnlyRanksThatRecordedTheSameThings) {
  const std::string sound =
      document({step(0, 0, 50), step(1, 50, 50), kernel("gemm", 0, 10), kernel("gemm", 50, 10)});
  const Measured run({sound, sound, document({kernel("gemm", 0, 10), kernel("gemm", 50, 10)}),
                      document({step(0, 0, 50), step(1, 50, 50)})});
  EXPECT_DOUBLE_EQ(run.value("load_imbalance_ratio"), 1);
  EXPECT_DOUBLE_EQ(run.value("step_compute_time"), 10e-6);
}

TEST(Metrics, UseBothOfTwoSteps) {
  EXPECT_DOUBLE_EQ(measure({step(0, 0, 10), step(1, 10, 30)}).value("avg_step_time"), 20e-6);
}

TEST(Metrics, NeverPutMoreCommunicationInAStepThanItsLength) {
  EXPECT_DOUBLE_EQ(measure({step(0, 0, 10), kernel("nccl", 5, 50)}).value("total_communication_time"), 10e-6);
}

TEST(Metrics, CountTheHostsWorkAsComputeUnderGloo) {
  const Measured run = measure({step(0, 0, 100), span("user_annotation", "gloo:all_reduce", 50, 40, "", 2),
                                span("cpu_op", "aten::mm", 40, 20)});
  EXPECT_DOUBLE_EQ(run.value("compute_comm_overlap"), 25);
  EXPECT_DOUBLE_EQ(run.value("communication_fraction"), 100.0 * 40 / (40 + 70));
}

TEST(Metrics, SayWhyTheyHaveNoValue) {
  const Measured host_only = measure({step(0, 0, 9), span("user_annotation", "nccl:all_reduce", 1, 1)});
  EXPECT_THAT(host_only["total_communication_time"].reason, HasSubstr("no kernels"));
  for (const MetricValue& metric : host_only.metrics)
    EXPECT_NE(metric.value.has_value(), !metric.reason.empty()) << metric.name;
  EXPECT_THAT(measure({kernel("gemm", 0, 1)})["avg_step_time"].reason, HasSubstr("no steps"));
}

TEST(Metrics, UseARankThatIsCutShortOnlyForWantOfOthers) {
  std::string cut = document({step(0, 0, 30), step(1, 30, 30)});
  cut.resize(cut.size() - 9);
  EXPECT_DOUBLE_EQ(Measured({cut}).value("avg_step_time"), 30e-6);
  const Measured both({document({step(0, 0, 10)}), cut});
  EXPECT_DOUBLE_EQ(both.value("avg_step_time"), 10e-6);
  EXPECT_DOUBLE_EQ(both.value("step_time_p99"), 10e-6);
  EXPECT_EQ(both["avg_step_time"].ranks, 1);
}

TEST(Metrics, NeverMixAWholeCaptureIntoAMeanOfSteps) {
  const std::string stepless = document({kernel("nccl", 0, 900)});
  EXPECT_THAT(Measured({stepless})["total_communication_time"].detail, HasSubstr("whole capture"));
  EXPECT_DOUBLE_EQ(Measured({document({step(0, 0, 10), kernel("nccl", 1, 4)}), stepless})
                       .value("total_communication_time"),
                   4e-6);
}

TEST(Metrics, TakeFromASecondCaptureOnlyWhatTheFirstLacks) {
  Measured first = measure({step(0, 0, 10), kernel("nccl", 1, 4)});
  metrics::fill_gaps(first, Measured({rank_of_two(0), rank_of_two(1)}));
  EXPECT_DOUBLE_EQ(first.value("avg_step_time"), 10e-6);
  EXPECT_DOUBLE_EQ(first.value("h2d_bandwidth"), 10);
  EXPECT_FALSE(first["step_wait_time"].value);
  EXPECT_DOUBLE_EQ(first.value("collective_vol_total_gb"), 3.6e-3);
}

}  // namespace
}  // namespace lockstep::testing
