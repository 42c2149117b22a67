#include "stages/hang/hang.h"

#include <gmock/gmock.h>

namespace lockstep::hang {
namespace {

constexpr Nanos kStart = 24h * 365 * 50;

// One rank's record of a call a second.
class Recorder {
 public:
  Recorder& group(int name, const RankSet& members, Backend backend = Backend::kDevice) {
    record_.groups.push_back({.group = {.name = std::to_string(name),
                                        .members = members,
                                        .size = members.size(),
                                        .backend = backend},
                              .entered = 0});
    return *this;
  }

  // In the group that was added last.
  Recorder& call(CallState state, int count = 1) {
    for (int i = 0; i < count; ++i) {
      record_.header.last_seen = kStart + 1s * std::ssize(record_.calls);
      record_.calls.push_back({.group = static_cast<int32_t>(record_.groups.size() - 1),
                               .position = std::ssize(record_.calls),
                               .sequence = ++record_.groups.back().entered,
                               .op = Op::kAllReduce,
                               .state = state,
                               .created = record_.header.last_seen});
    }
    return *this;
  }

  Recorder& seen_after(Nanos wait) {
    record_.header.last_seen += wait;
    return *this;
  }

  [[nodiscard]] const RankRecord& record() const { return record_; }

 private:
  RankRecord record_;
};

Recorder in_world(int size, Backend backend = Backend::kDevice) {
  return Recorder().group(0, RankSet::strided(0, 1, size), backend).call(CallState::kFinished, 3);
}

Diagnosis diagnose(const std::vector<Recorder>& ranks) {
  Snapshot snapshot;
  for (size_t rank = 0; rank < ranks.size(); ++rank)
    snapshot.standings.push_back(find_standing(TraceRank::at(rank), ranks[rank].record()));
  return find_hangs(std::move(snapshot), {.world_size = static_cast<int32_t>(ranks.size())});
}

auto only_finding(const std::vector<Recorder>& ranks) {
  std::vector<Finding> findings = diagnose(ranks).findings;
  EXPECT_EQ(findings.size(), 1);
  return std::move(findings.at(0));
}

TEST(Hang, AChainOfWaitsAsLongAsTheLargestJobLeadsToItsEnd) {
  constexpr int kRanks = 8192;
  std::vector<Recorder> ranks(kRanks);
  for (int rank = 0; rank < kRanks; ++rank) {
    if (rank > 0) ranks[rank].group(rank, RankSet::strided(rank - 1, 1, 2));
    if (rank + 1 < kRanks)
      ranks[rank].group(rank + 1, RankSet::strided(rank, 1, 2)).call(CallState::kEnqueued);
  }
  const Finding finding = only_finding(ranks);
  EXPECT_EQ(finding.cause, Cause::kNotEntered);
  EXPECT_EQ(finding.ranks.to_string(), "8191");
}

TEST(Hang, ACallInFlightIsAHangOnlyAfterALongTime) {
  const Recorder waiting = in_world(2).call(CallState::kStarted);
  EXPECT_THAT(diagnose({waiting, waiting}).reason, ::testing::HasSubstr("nothing shows that it is overdue"));
  const Recorder overdue = Recorder(waiting).seen_after(5min);
  const Finding finding = only_finding({overdue, overdue});
  EXPECT_EQ(finding.cause, Cause::kStalled);
  EXPECT_TRUE(finding.ranks.empty());
  EXPECT_EQ(finding.lost, 10min);
}

TEST(Hang, ADeviceThatNeverStartsWhatItsHostEnqueuedIsNamed) {
  std::vector<Recorder> ranks(4, in_world(4).call(CallState::kStarted).call(CallState::kEnqueued));
  ranks[2] = in_world(4).call(CallState::kEnqueued, 2);
  const Finding finding = only_finding(ranks);
  EXPECT_EQ(std::pair(finding.cause, finding.layer), std::pair(Cause::kNotEntered, Layer::kDevice));
  EXPECT_EQ(finding.ranks.to_string(), "2");
}

TEST(Hang, ARankThatIsLeftBehindBlamesADeviceOnlyIfItsCallRunsOnOne) {
  for (const auto& [backend, layer] :
       {std::pair(Backend::kDevice, Layer::kDevice), {Backend::kHost, Layer::kLibrary}}) {
    std::vector<Recorder> ranks(4,
                                in_world(4, backend).call(CallState::kFinished).call(CallState::kEnqueued));
    ranks[2] = in_world(4, backend).call(CallState::kEnqueued).seen_after(5min);
    const Finding finding = only_finding(ranks);
    EXPECT_EQ(std::pair(finding.cause, finding.layer), std::pair(Cause::kStalled, layer));
    EXPECT_EQ(finding.ranks.to_string(), "2");
  }
}

TEST(Hang, ADumpThatIsOlderThanItsPeersIsNotBlamed) {
  const Recorder later = in_world(2).call(CallState::kFinished, 2).call(CallState::kEnqueued);
  const Diagnosis diagnosis = diagnose({in_world(2), later});
  EXPECT_TRUE(diagnosis.findings.empty());
  EXPECT_THAT(diagnosis.reason, ::testing::HasSubstr("taken at different moments"));
}

}  // namespace
}  // namespace lockstep::hang
