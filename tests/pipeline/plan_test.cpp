#include "pipeline/plan.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/algorithms.h"
#include "core/file.h"
#include "stages/parse/unconverted.h"

namespace lockstep::pipeline {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr Nanos kNoon = 1'750'000'000s;

// Plans a folder "job" from the headers that its files would have. Each capture lasts 2 s, on two devices.
class Plan : public testing::Test {
 protected:
  void add(const std::string& name, Ingested ingested) {
    ingested.digest = name;
    files_.push_back({{.path = (directory_.path() / "job" / name).string()}, std::move(ingested)});
  }

  // Files with the same `content` are copies; by default it is the name.
  void add_parts(const std::string& name, TraceHeader header, int first_pid,
                 const std::string& content = "") {
    header.span = {0s, 2s};
    header.events = header.device_events = 10;
    header.parts = header.profiler == Profiler::kKineto ? 1 : 2;
    for (header.part = 0; header.part < header.parts; ++header.part) {
      header.device_index = DeviceIndex(header.part);
      header.process = std::to_string(first_pid + header.part);
      header.fingerprint = hash_combine(hash_text(content.empty() ? name : content), header.part);
      add(name, {.shard = fmt::format("{}:{}", name, header.part), .header = header});
    }
  }

  void add_xla(const std::string& name, const std::string& content = "") {
    add_parts(name, {.profiler = Profiler::kXla}, 0, content);
  }

  void add_nsight(const std::string& name, const std::string& host, int first_pid, Nanos after_noon = 0s) {
    add_parts(
        name,
        {.profiler = Profiler::kNsight, .host = host, .device = "A100", .time_base = kNoon + after_noon},
        first_pid);
  }

  void add_kineto(const std::string& name, const std::string& device) {
    add_parts(name, {.rank = TraceRank(0), .world_size = 2, .device = device, .time_base = kNoon - 5h}, 7);
  }

  void add_raw(const std::string& name) {
    add(name, {.rejection = parse::reject_unconverted(name, "").value_or(parse::Rejection())});
  }

  void add_benchmarks(const std::string& name, std::vector<Benchmark> records) {
    add(name, {.log = JobLog{.header = {.from_library = true}, .benchmarks = std::move(records)}});
  }

  void add_card() {
    std::filesystem::create_directory(directory_.path() / "job");
    write_file(directory_.path() / "job/job.yaml", "workload:\n  model:\n    phase: training\n");
  }

  std::vector<Manifest> runs() {
    std::ranges::stable_sort(files_, {}, [](const SourceFile& file) { return file.input.path; });
    return plan_runs(files_, std::array{directory_.path()}, *anonymize::make_policy("internal"));
  }

  std::vector<std::string> names() {
    return project(runs(), [](const Manifest& manifest) { return manifest.run.name; });
  }

  Manifest only_run() {
    EXPECT_THAT(names(), ElementsAre("job"));
    return runs().at(0);
  }

 private:
  TemporaryDirectory directory_;
  std::vector<SourceFile> files_;
};

// For each rank, "HOST" and then "FILE:PART@SECONDS" for each capture.
std::vector<std::string> ranks_of(const Manifest& manifest) {
  return project(manifest.ranks, [&](const RankSource& rank) {
    std::string text(manifest.roster.host_of(rank.rank));
    for (const CaptureSource& capture : rank.captures)
      text += fmt::format(" {}@{}", capture.source.shard, seconds(capture.shift));
    return text;
  });
}

TEST_F(Plan, NumbersXlaDevicesByHostAndPart) {
  add_xla("w-10.trace.json.gz");
  add_xla("w-2.trace.json.gz");
  add_xla("copy.json", "w-2.trace.json.gz");
  const Manifest manifest = only_run();
  EXPECT_THAT(ranks_of(manifest), ElementsAre("w-2 w-2.trace.json.gz:0@0", "w-2 w-2.trace.json.gz:1@0",
                                              "w-10 w-10.trace.json.gz:0@0", "w-10 w-10.trace.json.gz:1@0"));
  EXPECT_EQ(std::tie(manifest.profiler, manifest.run.world_size), std::tuple(Profiler::kXla, 4));
}

TEST_F(Plan, LaysXlaCapturesAfterOneAnother) {
  add_xla("plugins/profile/1/ant.trace.json");
  add_xla("plugins/profile/2/ant.trace.json");
  add_xla("plugins/profile/2/bee.trace.json");
  add_xla("plugins/profile/2/perfetto_trace.json.gz");
  add_raw("plugins/profile/2/ant.xplane.pb");
  const Manifest manifest = only_run();
  const std::vector<std::string> ranks = ranks_of(manifest);
  ASSERT_THAT(ranks, SizeIs(4));
  EXPECT_EQ(ranks[1], "ant plugins/profile/1/ant.trace.json:1@0 plugins/profile/2/ant.trace.json:1@3");
  EXPECT_EQ(ranks[2], "bee plugins/profile/2/bee.trace.json:0@3");
  EXPECT_EQ(manifest.run.status, Status::kOk);
}

TEST_F(Plan, ARawFilesNameDoesNotChooseItsProfiler) {
  add_xla("plugins/profile/1/mainsys.trace.json");
  add_raw("plugins/profile/1/mainsys.xplane.pb");
  EXPECT_EQ(only_run().run.status, Status::kOk);
}

TEST_F(Plan, XlaFilesWithUnrelatedNamesAreOneRunOnlyUnderACard) {
  for (const std::string stem : {"gemma", "run1", "run2"}) add_xla(stem + ".trace.json");
  EXPECT_THAT(names(), ElementsAre("job/gemma", "job/run1", "job/run2"));
  add_card();
  EXPECT_THAT(only_run().ranks, SizeIs(6));
}

TEST_F(Plan, NumbersNsightProcessesByFileWhateverTheClocksSay) {
  add_nsight("x-node10.sqlite", "", 50);
  add_nsight("x-node9.sqlite", "", 50, 1h);
  EXPECT_THAT(ranks_of(only_run()), ElementsAre(" x-node9.sqlite:0@3600", " x-node9.sqlite:1@3600",
                                                " x-node10.sqlite:0@0", " x-node10.sqlite:1@0"));
}

TEST_F(Plan, ProcessIdsInNamesDoNotOrderRanks) {
  add_nsight("profile_900.sqlite", "gpu1", 900);
  add_nsight("profile_40.sqlite", "gpu2", 40, 1s);
  EXPECT_EQ(ranks_of(only_run()).at(0), "gpu1 profile_900.sqlite:0@0");
}

TEST_F(Plan, LaterNsightFilesOfTheSameProcessesAreWindows) {
  add_nsight("report.1.sqlite", "gpu", 50);
  add_nsight("report.2.sqlite", "gpu", 50, 9s);
  EXPECT_THAT(ranks_of(only_run()), ElementsAre("gpu report.1.sqlite:0@0 report.2.sqlite:0@9",
                                                "gpu report.1.sqlite:1@0 report.2.sqlite:1@9"));
}

TEST_F(Plan, LaterNsightFilesOfOtherProcessesAreOtherRuns) {
  add_nsight("report1.sqlite", "gpu", 50);
  add_nsight("report2.sqlite", "gpu", 60, 9s);
  EXPECT_THAT(names(), ElementsAre("job/report1", "job/report2"));
}

TEST_F(Plan, JoinsTheFoldersOfNodes) {
  add_nsight("node0/report.sqlite", "a", 50);
  add_nsight("node1/report.sqlite", "b", 50);
  EXPECT_THAT(only_run().ranks, SizeIs(4));
}

TEST_F(Plan, ReportsAFileOnceAndNotForEachPart) {
  add_parts("a.sqlite", {.profiler = Profiler::kNsight, .host = "gpu", .time_base = kNoon, .damage = "cut"},
            70);
  add_nsight("b.sqlite", "gpu", 50);
  add_nsight("c.sqlite", "gpu", 50);
  EXPECT_THAT(project(only_run().run.problems, &Problem::file), ElementsAre("a.sqlite", "c.sqlite"));
}

TEST_F(Plan, ReportsOnlyTheRawFilesThatWereNotConverted) {
  add_raw("raw/node0.nsys-rep");
  EXPECT_EQ(runs().at(0).run.status, Status::kFailed);
  add_nsight("exported.sqlite", "gpu", 50);
  EXPECT_THAT(only_run().run.problems, IsEmpty());
  add_raw("exported.nsys-rep");
  EXPECT_THAT(project(only_run().run.problems, &Problem::file), ElementsAre("raw/node0.nsys-rep"));
}

TEST_F(Plan, TwoProfilersCapturesAreOneRun) {
  add_kineto("kineto/rank0_trace.json", "A100");
  add_nsight("nsys/nsys_0.sqlite", "gpu", 50);
  const Manifest manifest = only_run();
  EXPECT_EQ(manifest.profiler, Profiler::kKineto);
  ASSERT_THAT(manifest.other_captures, SizeIs(1));
  EXPECT_EQ(manifest.other_captures[0].profiler, Profiler::kNsight);
  EXPECT_THAT(ranks_of(manifest.other_captures[0]),
              ElementsAre("gpu nsys/nsys_0.sqlite:0@0", "gpu nsys/nsys_0.sqlite:1@0"));
  EXPECT_THAT(project(manifest.run.inputs, &InputRow::source), ElementsAre("kineto", "nsight", "nsight"));
}

TEST_F(Plan, CapturesOfOtherDevicesAreOneRunOnlyUnderACard) {
  add_kineto("train.json", "V100");
  add_nsight("serve.sqlite", "gpu", 50);
  EXPECT_THAT(names(), ElementsAre("job/serve", "job/train"));
  add_card();
  EXPECT_THAT(only_run().other_captures, SizeIs(1));
}

TEST_F(Plan, ACaptureThatIsCutShortIsNotPreferred) {
  add_parts("rank0.json", {.time_base = kNoon, .cut_short = true, .damage = "cut"}, 7);
  add_nsight("nsys_0.sqlite", "gpu", 50);
  const Manifest manifest = only_run();
  EXPECT_EQ(std::tie(manifest.profiler, manifest.run.status),
            std::tuple(Profiler::kNsight, Status::kPartial));
}

TEST_F(Plan, CombinesTheLastBenchmarkOfEachKind) {
  add_kineto("rank0_trace.json", "A100");
  add_benchmarks("out/try9.json", {{.result = {.median_ttft = 9ms, .median_tpot = 1ms, .duration = 9s}}});
  add_benchmarks("out/try10.json", {{.result = {.median_ttft = 8ms}},
                                    {.result = {.median_ttft = 7ms, .duration = 7s, .requests = 70}}});
  add_benchmarks("x.latency.json", {{BenchmarkKind::kLatency, "1", {.batch_latency = 2s}}});
  const ServingResult result = only_run().serving.value_or(ServingResult());
  EXPECT_EQ(std::tie(result.median_ttft, result.batch_latency, result.duration, result.requests),
            std::tuple(7ms, 2s, 7s, 70));
  EXPECT_FALSE(result.median_tpot);
}

TEST_F(Plan, ABenchmarkGoesToTheJobThatItIsNamedAfter) {
  add_xla("gemma.trace.json");
  add_xla("llama.trace.json");
  add_benchmarks("llama.latency.json", {{.kind = BenchmarkKind::kLatency}});
  EXPECT_THAT(project(runs(), [](const Manifest& manifest) { return manifest.serving.has_value(); }),
              ElementsAre(false, true));
}

}  // namespace
}  // namespace lockstep::pipeline
