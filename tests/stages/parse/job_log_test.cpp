#include "stages/parse/job_log.h"

#include <gmock/gmock.h>

#include "core/file.h"

namespace lockstep::parse {
namespace {

constexpr std::string_view kTimeout =
    "[rank6]:[E ProcessGroupNCCL.cpp:563] [Rank 1] Watchdog caught collective operation timeout: "
    "WorkNCCL(SeqNum=5, OpType=BROADCAST, NumelIn=800, NumelOut=800, Timeout(ms)=300000) ran for 300013 "
    "milliseconds before timing out.\n";
constexpr std::string_view kCounters =
    "[rank6]:[E ProcessGroupNCCL.cpp:1537] [PG ID 1 PG GUID 4(tp) Rank 1] Timeout at NCCL work: 5, last "
    "enqueued NCCL work: 6, last completed NCCL work: 4.\n";
constexpr std::string_view kStart =
    "gpu-7:11:12 [3] NCCL INFO comm 0x5 rank 6 nranks 8 cudaDev 0 nvmlDev 3 busId c7 commId 0xab - Init "
    "COMPLETE\n";

JobLog read(std::initializer_list<std::string_view> parts) {
  const TemporaryDirectory directory;
  std::string text;
  for (const std::string_view part : parts) text += part;
  write_file(directory.path() / "log", text);
  return read_job_log(open_text(directory.path() / "log"));
}

TEST(JobLog, JoinsTheLinesOfOneTimeoutAndCountsRepeatsOnce) {
  const JobLog log = read({kTimeout, kCounters, "what(): ", kTimeout.substr(kTimeout.find("[Rank"))});
  ASSERT_EQ(log.reports.size(), 1);
  const WatchdogReport& report = log.reports.front();
  EXPECT_EQ(std::tie(report.rank.value, report.place, report.group, report.description),
            std::tuple(6, 1, "4", "tp"));
  EXPECT_EQ(std::tie(report.entered, report.finished, report.call.sequence), std::tuple(6, 4, 5));
  EXPECT_EQ(report.call.timed_out_after, 300013ms);
}

TEST(JobLog, TakesNoHostThatHasOtherOutputStuckToIt) {
  const LoggedProcess process = read({" 6: ", kStart}).processes.at(0);
  EXPECT_EQ(std::tie(process.host, process.device.value, process.place, process.size),
            std::tuple("gpu-7", 3, 6, 8));
  EXPECT_EQ(read({"loss=", kStart}).processes.at(0).host, "");
}

TEST(JobLog, FindsAMessageWhereverTheWindowCutsALongLine) {
  constexpr size_t kWindow = size_t{256} << 10;
  for (size_t before = kWindow - kTimeout.size(); before <= kWindow; before += 7) {
    const JobLog log = read({std::string(before, '.'), kTimeout});
    ASSERT_EQ(log.reports.size(), 1) << before;
    EXPECT_EQ(log.reports.front().rank, TraceRank(6));
    EXPECT_EQ(log.reports.front().call.timed_out_after, 300013ms) << before;
  }
}

TEST(JobLog, TalkOfTimeoutsIsNone) {
  const LogHeader header =
      read({"SLURM_JOB_ID=12\nNCCL watchdog timeout set to 600 s\nTimed out waiting 5 s\n"}).header;
  EXPECT_FALSE(header.from_library);
  EXPECT_FALSE(header.timed_out);
  EXPECT_EQ(header.job_id, "12");
}

}  // namespace
}  // namespace lockstep::parse
