#include "live/agent/agent.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <random>
#include <thread>

#include "core/error.h"
#include "live/soundness.h"
#include "probes/probe.h"

namespace lockstep::live {
namespace {

namespace fs = std::filesystem;
using probes::Ring;
using testing::ElementsAre;
using testing::IsEmpty;
using Outcome = Agent::Outcome;

constexpr int64_t kEpoch = 1'700'000'000'000'000'000;

// A ring that the test writes, in the name of a child process that only waits.
class FakeRank {
 public:
  enum class Lock : uint8_t { kHeld, kGivenUp };

  FakeRank(const fs::path& folder, uint64_t id, Lock lock = Lock::kHeld)
      : path(folder / (std::to_string(id) + ".ring")) {
    const int file = open(path.c_str(), O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
    fs::resize_file(path, sizeof(Ring));
    ring = static_cast<Ring*>(mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    child_ = fork();
    if (child_ == 0) {
      // It must not share the agent's lock on the folder.
      close_range(STDERR_FILENO + 1, file - 1, 0);
      const flock whole{.l_type = F_WRLCK};
      if (lock == Lock::kHeld) fcntl(file, F_SETLK, &whole);
      raise(SIGSTOP);
      _exit(0);
    }
    waitpid(child_, nullptr, WUNTRACED);
    close(file);
    ring->identity = {
        .magic = probes::kRingMagic, .id = id, .pid = child_, .epoch_ns = kEpoch, .rank = 1, .world_size = 2};
    ring->groups = 1;
    ring->group_rows[0].size = 2;
    ring->group_rows[0].state = probes::GroupRow::kJoined;
  }
  FakeRank(const FakeRank&) = delete;
  FakeRank& operator=(const FakeRank&) = delete;
  ~FakeRank() {
    die();
    munmap(ring, sizeof(Ring));
  }

  void die() {
    if (child_ == 0) return;
    kill(child_, SIGKILL);
    waitpid(std::exchange(child_, 0), nullptr, 0);
  }

  void seat(int64_t position) const {
    probes::Slot& slot = ring->seats[position % probes::kSeats];
    slot.call = {.position = position, .start_ns = 5, .peer = -1, .op = kLockstepBarrier};
    slot.stamp = position + 1;
  }

  // Each call's position is its row.
  void end_calls(size_t count) const {
    for (size_t i = 0; i < count; ++i) {
      const uint64_t row = ring->head++;
      probes::Slot& slot = ring->queue[row % probes::kQueueRows];
      slot.call = {.position = static_cast<int64_t>(row), .start_ns = 5, .end_ns = 7, .peer = -1};
      slot.stamp = row + 1;
    }
  }

  fs::path path;
  Ring* ring;

 private:
  pid_t child_;
};

class FakeCollector : public Sink {
 public:
  std::vector<Receipt> take(Batch batch) override {
    if (is_away) throw Error("away");
    std::vector<Receipt> receipts;
    for (Report& report : batch) {
      EXPECT_EQ(find_flaw(report), std::nullopt);
      receipts.push_back({report.rank.ring, std::min(most_stored, report.first_row + report.ended.size())});
      for (const ProbedCall& call : report.ended) ended.push_back(call.position);
      reports.push_back(std::move(report));
    }
    return receipts;
  }

  bool is_away = false;
  uint64_t most_stored = UINT64_MAX;
  std::vector<Report> reports;
  std::vector<int64_t> ended;
};

class AgentTest : public testing::Test {
 protected:
  [[nodiscard]] const Report& last() const { return collector.reports.back(); }
  void catch_up() {
    while (agent->beat() == Outcome::kBehind) {
    }
  }

  TemporaryDirectory folder;
  FakeCollector collector;
  std::optional<Agent> agent{std::in_place, folder.path(), collector};
};

TEST_F(AgentTest, ReportsAFrozenRankWithTimesSinceTheEpoch) {
  const FakeRank rank(folder.path(), 7);
  rank.end_calls(1);
  rank.seat(1);
  agent->beat();
  EXPECT_EQ(last().ended.at(0).end.count(), kEpoch + 7);
  agent->beat();
  ASSERT_EQ(collector.reports.size(), 2);
  EXPECT_THAT(last().ended, IsEmpty());
  EXPECT_EQ(last().first_row, 1);
  EXPECT_EQ(last().open.at(0).start.count(), kEpoch + 5);
  EXPECT_EQ(last().open.at(0).awaited, 0ns);
  EXPECT_EQ(last().sample.state, ProcessState::kStopped);
}

TEST_F(AgentTest, ACallThatIsQueuedAndStillSeatedIsNeverOpen) {
  const FakeRank rank(folder.path(), 7);
  rank.seat(0);
  rank.end_calls(1);
  for (int beat = 0; beat < 2; ++beat) {
    agent->beat();
    EXPECT_THAT(last().open, IsEmpty());
  }
}

TEST_F(AgentTest, ResendsWhatWasNotStoredAfterAFailureOrARestart) {
  const FakeRank rank(folder.path(), 7);
  rank.end_calls(4);
  collector.most_stored = 2;
  agent->beat();
  EXPECT_EQ(rank.ring->tail, 2);

  collector.is_away = true;
  EXPECT_EQ(agent->beat(), Outcome::kFailed);
  collector.is_away = false;
  collector.most_stored = 3;
  agent->beat();
  agent.emplace(folder.path(), collector);
  agent->beat();
  EXPECT_THAT(collector.ended, ElementsAre(0, 1, 2, 3, 2, 3, 3));
}

TEST_F(AgentTest, SaysThatARankIsGoneOnlyWithItsLastCallsAndThenRemovesTheRing) {
  FakeRank rank(folder.path(), 7);
  rank.end_calls(RingReader::kMostEndedCalls + 1);
  rank.ring->closed = true;
  rank.die();

  EXPECT_EQ(agent->beat(), Outcome::kBehind);
  EXPECT_TRUE(last().is_behind);
  EXPECT_FALSE(last().closed);
  EXPECT_NE(last().sample.state, ProcessState::kGone);
  EXPECT_TRUE(exists(rank.path));

  EXPECT_EQ(agent->beat(), Outcome::kUpToDate);
  EXPECT_EQ(last().ended.size(), 1);
  EXPECT_TRUE(last().closed);
  EXPECT_EQ(last().sample.state, ProcessState::kGone);
  EXPECT_FALSE(exists(rank.path));
}

TEST_F(AgentTest, AProcessThatGaveUpItsLockIsNotGoneUntilItEnds) {
  FakeRank rank(folder.path(), 7, FakeRank::Lock::kGivenUp);
  agent->beat();
  EXPECT_EQ(last().sample.state, ProcessState::kStopped);
  rank.die();
  agent->beat();
  EXPECT_EQ(last().sample.state, ProcessState::kGone);
}

TEST_F(AgentTest, CountsAnUnsoundCallAsDroppedOnce) {
  const FakeRank rank(folder.path(), 7);
  rank.end_calls(3);
  rank.ring->queue[1].call.group = 9;
  collector.most_stored = 0;
  catch_up();
  collector.is_away = true;
  agent->beat();
  collector.is_away = false;
  collector.most_stored = 3;
  catch_up();
  EXPECT_THAT(collector.ended, ElementsAre(0, 2, 0, 2));
  EXPECT_TRUE(last().ended.at(0).has(ProbedCall::kAfterGap));
  EXPECT_EQ(last().dropped, 1);
  EXPECT_EQ(rank.ring->tail, 3);
}

TEST_F(AgentTest, WaitsForARowThatIsBeingWrittenButNotForEver) {
  const FakeRank rank(folder.path(), 7);
  ++rank.ring->head;
  rank.end_calls(1);
  EXPECT_EQ(agent->beat(), Outcome::kUpToDate);
  EXPECT_TRUE(last().is_behind);
  for (; last().is_behind; agent->beat()) std::this_thread::sleep_for(kHeartbeat);
  EXPECT_THAT(collector.ended, ElementsAre(1));
}

TEST_F(AgentTest, DamagedRingsDoNotKeepASoundOneFromBeingReported) {
  const FakeRank sound(folder.path(), 1);
  FakeRank cut(folder.path(), 2);
  const FakeRank overrun(folder.path(), 3);
  agent->beat();
  fs::resize_file(cut.path, 100);
  overrun.ring->head = probes::kQueueRows + 1;
  const FakeRank foreign(folder.path(), 4);
  foreign.ring->identity.magic = 1;
  fs::copy_file(sound.path, folder.path() / "5.ring");
  write_file(folder.path() / "6.ring", "short");
  mkfifo((folder.path() / "7.ring").c_str(), S_IRWXU);
  write_file(folder.path() / "notes.ring", "not ours");

  collector.reports.clear();
  testing::internal::CaptureStderr();
  for (int beat = 0; beat < 3; ++beat) EXPECT_EQ(agent->beat(), Outcome::kUpToDate);
  EXPECT_EQ(std::ranges::count(testing::internal::GetCapturedStderr(), '\n'), 6);
  ASSERT_EQ(collector.reports.size(), 3);
  EXPECT_EQ(last().rank.ring, RingId(1));

  EXPECT_TRUE(exists(cut.path));
  cut.die();
  agent->beat();
  EXPECT_FALSE(exists(cut.path));
  EXPECT_TRUE(exists(folder.path() / "notes.ring"));
}

TEST_F(AgentTest, WhateverIsWrittenOverItsCallsAndGroupsReportsAreSound) {
  std::mt19937_64 random(1);
  const auto scribble = [&](auto& record) {
    reinterpret_cast<uint8_t*>(&record)[random() % sizeof record] = static_cast<uint8_t>(random());
  };
  for (uint64_t id = 1; id <= 30; ++id) {
    FakeRank rank(folder.path(), id);
    rank.end_calls(50);
    for (int position = 50; position < 100; ++position) rank.seat(position);
    for (int i = 0; i < 40; ++i)
      scribble(i % 2 == 0 ? rank.ring->queue[random() % 50] : rank.ring->seats[50 + i]);
    scribble(rank.ring->group_rows[0]);
    rank.die();
    catch_up();
    EXPECT_EQ(last().rank.ring, RingId(id));
    EXPECT_EQ(last().sample.state, ProcessState::kGone);
  }
}

TEST_F(AgentTest, KeepsOnlyTheNewestDeadRingsWhileTheCollectorIsAway) {
  collector.is_away = true;
  const FakeRank living(folder.path(), 1000);
  for (uint64_t id = 1; id <= 260; ++id) {
    const FakeRank ended(folder.path(), id);
    if (id == 4) agent->beat();
  }
  agent->beat();
  EXPECT_LE(std::distance(fs::directory_iterator(folder.path()), {}), 257);
  EXPECT_TRUE(exists(living.path));
  EXPECT_FALSE(exists(folder.path() / "4.ring"));
}

TEST_F(AgentTest, RemovesOnlyOldDrafts) {
  for (const char* name : {"1", "2"}) write_file(folder.path() / name, "");
  fs::last_write_time(folder.path() / "1", fs::file_time_type::clock::now() - 1h);
  agent->beat();
  EXPECT_FALSE(exists(folder.path() / "1"));
  EXPECT_TRUE(exists(folder.path() / "2"));
}

TEST_F(AgentTest, RefusesAFolderThatIsTakenOrNotPrivate) {
  EXPECT_THROW(Agent(folder.path(), collector), Error);
  const TemporaryDirectory other;
  fs::create_directory_symlink(other.path(), folder.path() / "link");
  EXPECT_THROW(Agent(folder.path() / "link/", collector), Error);
  fs::permissions(other.path(), fs::perms::all);
  EXPECT_THROW(Agent(other.path(), collector), Error);
}

TEST_F(AgentTest, RefusesAnotherUsersFolder) {
  const TemporaryDirectory other;
  if (chown(other.path().c_str(), geteuid() + 1, getegid()) != 0)
    GTEST_SKIP() << "only root can give it away";
  EXPECT_THROW(Agent(other.path(), collector), Error);
}

}  // namespace
}  // namespace lockstep::live
