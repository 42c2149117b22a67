#include <gmock/gmock.h>

#include <fstream>
#include <numeric>

#include "stages/parse/call_log.h"
#include "tests/support/scripted_job.h"

namespace lockstep::live {
namespace {

namespace fs = std::filesystem;

struct Discard final : EventSink {
  void append(Table /*table*/, std::span<const Event> /*chunk*/) override {}
};

struct StoredRun : testing::Test, ScriptedJob {
  StoredRun() : ScriptedJob(2) {}

  [[nodiscard]] fs::path log(int capture = 1) const {
    return folder.path() / "runs/run" / ("capture_" + std::to_string(capture)) / "rank1.calls";
  }

  static TraceInfo read(const fs::path& path) {
    Discard sink;
    return std::get<std::vector<TraceInfo>>(parse::read_call_log(path, sink)).front();
  }

  static std::vector<int64_t> sequences_in(const fs::path& path) {
    std::vector<int64_t> sequences;
    for (const CallArgs& call : read(path).call_args) sequences.push_back(call.sequence);
    return sequences;
  }

  static std::vector<int64_t> from_to(int64_t first, int64_t last) {
    std::vector<int64_t> numbers(last + 1 - first);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
  }
};

TEST_F(StoredRun, HoldsEachCallOnceThoughCollectorsComeAndGo) {
  for (int round = 0; round < 4; ++round) {
    steps(70);
    restart_collector();
  }
  pass(3s);
  EXPECT_EQ(sequences_in(log()), from_to(1, 280));
}

TEST_F(StoredRun, AWriteThatWasCutShortIsReportedAndThenMadeAgain) {
  steps(10);
  pass(3s);
  const uintmax_t whole = fs::file_size(log());
  std::ofstream(log(), std::ios::app) << parse::log_calls(std::vector<ProbedCall>(3), 13).substr(0, 100);
  EXPECT_THAT(read(log()).header.damage,
              testing::HasSubstr("byte " + std::to_string(whole) + ". Kept 10 calls"));

  restart_collector();
  steps(10);
  pass(3s);
  EXPECT_EQ(read(log()).header.damage, "");
  EXPECT_EQ(sequences_in(log()), from_to(1, 20));
}

TEST_F(StoredRun, KeepsTheLatestCallsWithinItsLimit) {
  settings.kept_bytes = 40'000;
  restart_collector();
  steps(3000);
  pass(3s);
  std::vector<int> captures;
  for (int capture = 1; capture < 30; ++capture) {
    if (fs::exists(log(capture))) captures.push_back(capture);
  }
  ASSERT_EQ(captures.size(), 2);
  std::vector<int64_t> kept = sequences_in(log(captures[0]));
  std::ranges::copy(sequences_in(log(captures[1])), std::back_inserter(kept));
  EXPECT_EQ(kept, from_to(kept.front(), 3000));
  EXPECT_THAT(kept.size(), testing::AllOf(testing::Gt(250), testing::Lt(850)));
}

TEST_F(StoredRun, ARankThatComesBackAsAnotherProcessBeginsANewRun) {
  const fs::path runs = folder.path() / "named";
  ProbedRank rank = ranks[0].report.rank;
  rank.job = "../a b";
  const std::string first = name_run_of(runs, rank);
  EXPECT_THAT(first, testing::StartsWith("___a_b-"));
  RunStore(runs / first, 1000).admit(rank);

  ProbedRank again = rank;
  again.ring = RingId(99);
  ASSERT_EQ(name_run_of(runs, again), first + "-2");
  RunStore(runs / (first + "-2"), 1000).admit(again);
  EXPECT_EQ(name_run_of(runs, rank), first);
  again.rank = TraceRank(1);
  EXPECT_EQ(name_run_of(runs, again), first + "-2");
}

TEST_F(StoredRun, ALogOfANewerReleaseIsNotWrittenOver) {
  const fs::path runs = folder.path() / "named";
  const ProbedRank& rank = ranks[0].report.rank;
  const std::string first = name_run_of(runs, rank);
  fs::create_directories(runs / first / "capture_1");
  std::ofstream(runs / first / "capture_1/rank0.calls") << "LOCKSTEP CALLS99\n";
  EXPECT_EQ(name_run_of(runs, rank), first + "-2");
}

}  // namespace
}  // namespace lockstep::live
