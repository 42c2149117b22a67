#include "live/counters/vitals.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <functional>

#include "core/algorithms.h"

namespace lockstep::live {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr Nanos kTick = 200ms;
Nanos of_tick(double share) { return round_nanos(share * as_double(kTick)); }

// What one rank sends another.
struct Stream {
  int from = 0;
  int to = 0;
  double backed_up = 0;  // share of the time
  int64_t rate = 10'000'000;
  bool is_read = true;
  bool has_left = false;  // most of its backlog has been sent
};

// A job whose counters grow as its public members say.
class MadeUpJob {
 public:
  explicit MadeUpJob(int size, int ranks_a_host = 1)
      : samples(size, {.state = ProcessState::kRunning, .network = Network{}}) {
    for (int rank = 0; rank < size; ++rank)
      roster_.hosts[TraceRank(rank)] = fmt::format("host{}", rank / ranks_a_host);
  }
  MadeUpJob& ring() {
    const int size = roster_.size();
    for (int rank = 0; rank < size; ++rank) streams.push_back({rank, (rank + 1) % size});
    return *this;
  }

  MadeUpJob& run(Nanos span) {
    for (const Nanos end = now_ + span; now_ < end;) tick();
    return *this;
  }
  [[nodiscard]] std::vector<Finding> links() const { return vitals.find_slow_links(roster_, now_); }
  [[nodiscard]] std::vector<std::string> named() const {
    return project(links(), [](const Finding& finding) { return finding.ranks.to_string(); });
  }
  [[nodiscard]] Finding explained(Finding finding) const {
    vitals.explain(finding, 2s);
    return finding;
  }

  std::vector<Stream> streams;
  std::vector<Sample> samples;
  std::function<void(int rank, Sample& sample)> each_tick = [](int, Sample&) {};
  double in_calls = 0.8;
  Vitals vitals;

 private:
  void tick() {
    now_ += kTick;
    waited_ += of_tick(in_calls);
    for (Sample& sample : samples) sample.network->connections.clear();
    for (const Stream& stream : streams) {
      Connection& end = senders_[{stream.from, stream.to}];
      end.id = (uint64_t{1} << 32) * stream.from + stream.to;
      end.sent_bytes += stream.rate / (1s / kTick);
      end.busy += kTick;
      end.backed_up += of_tick(stream.backed_up);
      end.queued_bytes = std::llround(200'000 * stream.backed_up);
      end.flying_bytes = end.queued_bytes / (stream.has_left ? 1 : 10);
      samples[stream.from].network->connections.push_back(end);
      samples[stream.to].network->connections.push_back(
          {.id = end.id, .unread_bytes = stream.is_read ? 0 : end.flying_bytes});
    }
    for (int rank = 0; rank < roster_.size(); ++rank) {
      each_tick(rank, samples[rank]);
      vitals.add(TraceRank(rank), now_, samples[rank], waited_);
    }
  }

  Roster roster_;
  std::map<std::pair<int, int>, Connection> senders_;
  Nanos now_ = 100s;
  Nanos waited_{};
};

// Gives every rank a port at half of 100 Gb/s, and lets `fault` change that of the ranks of `odd`.
auto ports_with(const std::vector<int>& odd, auto fault, bool is_infiniband = true) {
  return [=](int rank, Sample& sample) {
    std::vector<Port>& ports = sample.network->ports;
    if (ports.empty())
      ports.push_back({.name = "port", .is_infiniband = is_infiniband, .is_up = true, .rate_mbps = 100'000});
    ports[0].sent_bytes += 1'250'000'000;
    if (std::ranges::count(odd, rank) > 0) fault(ports[0]);
  };
}
void hold_back(Port& port) { port.transmit_waits += 100'000'000; }

TEST(SlowLinks, NamesTheRankThatSlowEdgesShareUntilItRecovers) {
  MadeUpJob job(5);
  EXPECT_THAT(job.ring().run(10s).named(), IsEmpty());
  job.streams[1].backed_up = 0.8;
  job.streams[2].backed_up = 0.4;
  EXPECT_THAT(job.run(400ms).named(), IsEmpty()) << "it has to last";
  ASSERT_THAT(job.run(1600ms).named(), ElementsAre("2"));

  const Finding finding = job.links()[0];
  EXPECT_EQ(std::tuple(finding.kind, finding.cause, finding.layer),
            std::tuple(FindingKind::kSlowRank, Cause::kNetwork, Layer::kNetwork));
  EXPECT_THAT(finding.hosts, ElementsAre("host2"));
  EXPECT_THAT(finding.evidence, HasSubstr(R"("from":1)"));
  EXPECT_GT(finding.lost, 1s);

  job.streams[1].backed_up = job.streams[2].backed_up = 0;
  EXPECT_THAT(job.run(3s).named(), IsEmpty());
}

TEST(SlowLinks, StandsThroughALongSpellOfComputing) {
  MadeUpJob job(4);
  job.ring();
  job.streams[0].backed_up = job.streams[1].backed_up = 0.9;
  job.run(5s).streams.clear();
  job.in_calls = 0;
  EXPECT_THAT(job.run(20s).named(), ElementsAre("1"));
  EXPECT_THAT(job.run(60s).named(), IsEmpty());
}

TEST(SlowLinks, BreaksTheTieBetweenTheEndsOfOneEdge) {
  const auto named = [](auto change) {
    MadeUpJob job(5);
    job.ring().streams[1].backed_up = 0.8;
    change(job);
    return job.run(4s).named();
  };
  EXPECT_THAT(named([](MadeUpJob&) {}), ElementsAre("1"));
  EXPECT_THAT(named([](MadeUpJob& job) { job.streams[1].has_left = true; }), ElementsAre("2"));
  EXPECT_THAT(named([](MadeUpJob& job) { job.streams[2].backed_up = 0.08; }), ElementsAre("2"));
  EXPECT_THAT(named([](MadeUpJob& job) { job.streams.push_back({1, 4}); }), ElementsAre("2"));
  EXPECT_THAT(named([](MadeUpJob& job) {
                job.streams[2].backed_up = 0.08;
                job.each_tick = ports_with({1}, hold_back, false);
              }),
              ElementsAre("1"));
}

TEST(SlowLinks, NamesTheRanksThatUseAHostsLink) {
  MadeUpJob job(16, 4);
  job.ring();
  job.streams[3].backed_up = job.streams[7].backed_up = 0.8;
  ASSERT_THAT(job.run(3s).links(), ::testing::SizeIs(1));
  EXPECT_THAT(job.links()[0].ranks.to_vector(), ElementsAre(TraceRank(4), TraceRank(7)));
}

TEST(SlowLinks, NamesEachOfAFewInALargeJobAndNoneOfMany) {
  MadeUpJob job(256);
  job.ring();
  const auto throttle = [&](int rank) {
    job.streams[rank - 1].backed_up = job.streams[rank].backed_up = 0.8;
  };
  throttle(10);
  throttle(200);
  EXPECT_THAT(job.run(3s).named(), ElementsAre("10", "200"));
  for (int rank = 20; rank < 200; rank += 10) throttle(rank);
  EXPECT_THAT(job.run(3s).named(), IsEmpty());
}

TEST(SlowLinks, LooksPastConnectionsThatCarryLittle) {
  MadeUpJob job(16);
  job.ring();
  job.streams[4].backed_up = job.streams[5].backed_up = 0.8;
  for (int rank = 0; rank < 16; ++rank) {
    for (int step = 2; step < 8; ++step)
      job.streams.push_back({.from = rank, .to = (rank + step) % 16, .rate = 100});
  }
  EXPECT_THAT(job.run(3s).named(), ElementsAre("5"));
}

TEST(SlowLinks, BlamesNobodyIfAllAreSlow) {
  MadeUpJob job(4);
  for (Stream& stream : job.ring().streams) stream.backed_up = 0.3 + (0.2 * stream.from);
  EXPECT_THAT(job.run(5s).named(), IsEmpty());
}

TEST(SlowLinks, DoesNotCompareANetworkWithTheLoopback) {
  MadeUpJob job(4, 3);
  job.ring();
  job.streams[2].backed_up = job.streams[3].backed_up = 0.8;
  EXPECT_THAT(job.run(5s).named(), IsEmpty());
}

TEST(SlowLinks, DoesNotBlameARootWhoseLinkIsShared) {
  MadeUpJob job(9);
  for (int rank = 1; rank < 9; ++rank) {
    job.streams.push_back({rank, 0, 0.8});
    job.streams.push_back({rank, (rank % 8) + 1, 0.1});
  }
  EXPECT_THAT(job.run(5s).named(), IsEmpty());
}

TEST(SlowLinks, DoesNotBlameTheLinkOfARankThatDoesNotRead) {
  MadeUpJob job(4);
  job.ring().streams[1] = {.from = 1, .to = 2, .backed_up = 0.8, .is_read = false};
  EXPECT_THAT(job.run(5s).named(), IsEmpty());
}

TEST(SlowLinks, IgnoresOneThatCostsTheJobNothing) {
  MadeUpJob job(4);
  job.ring().streams[1].backed_up = 0.8;
  job.in_calls = 0.02;
  EXPECT_THAT(job.run(5s).named(), IsEmpty());
}

TEST(SlowLinks, NamesTheHostOfAPortThatStandsOut) {
  const auto named = [](const std::vector<int>& odd, auto fault, Nanos span = 5s) {
    MadeUpJob job(8, 2);
    job.each_tick = ports_with(odd, fault);
    return job.run(span).named();
  };
  const auto err = [](Port& port) { port.errors += 100; };
  EXPECT_THAT(named({2, 3}, [](Port& port) { port.rate_mbps = 50'000; }), ElementsAre("2-3"));
  EXPECT_THAT(named({2, 3}, err), ElementsAre("2-3"));
  EXPECT_THAT(named({2, 3}, hold_back), ElementsAre("2-3"));
  EXPECT_THAT(named({2, 3}, err, 1s), IsEmpty());
  EXPECT_THAT(named({0, 1, 2, 3, 4, 5, 6, 7}, hold_back), IsEmpty());
  EXPECT_THAT(named({2, 3}, [](Port& port) { port = {.name = "port", .rate_mbps = 1000}; }), IsEmpty())
      << "it is idle";
}

Finding slow_rank() {
  return {.cause = Cause::kCompute,
          .layer = Layer::kDevice,
          .ranks = RankSet({TraceRank(1)}),
          .summary = "Slow.",
          .evidence = R"({"steps":5})"};
}

struct Shares {
  double cpu = 0;
  double run_queue = 0;
  std::optional<Device> device;
  ProcessState state = ProcessState::kRunning;
};

Finding explain_slow(const Shares& culprit, const Shares& peers) {
  MadeUpJob job(4);
  job.in_calls = 0.05;
  job.each_tick = [&](int rank, Sample& sample) {
    const Shares& shares = rank == 1 ? culprit : peers;
    sample.state = shares.state;
    sample.cpu += of_tick(shares.cpu);
    sample.run_queue += of_tick(shares.run_queue);
    sample.device = shares.device;
  };
  return job.run(5s).explained(slow_rank());
}

MATCHER_P2(blames, cause, layer, "") { return arg.cause == cause && arg.layer == layer; }

TEST(Layers, ASlowRankWithoutADeviceSleepsOrBurnsOrStarves) {
  EXPECT_THAT(explain_slow({.cpu = 0.1}, {.cpu = 0.9}), blames(Cause::kCompute, Layer::kApplication));
  EXPECT_THAT(explain_slow({.cpu = 0.9}, {.cpu = 0.9}), blames(Cause::kCompute, Layer::kHost));
  EXPECT_THAT(explain_slow({.cpu = 0.5, .run_queue = 0.5}, {.cpu = 0.5}), blames(Cause::kHost, Layer::kHost));
  EXPECT_THAT(explain_slow({.state = ProcessState::kInDiskWait}, {}), blames(Cause::kHost, Layer::kHost));
  EXPECT_THAT(explain_slow({.state = ProcessState::kUnknown}, {}), blames(Cause::kCompute, Layer::kDevice));
}

TEST(Layers, ACrowdedHostDoesNotExplainOneSlowRank) {
  EXPECT_THAT(explain_slow({.cpu = 0.4, .run_queue = 0.6}, {.cpu = 0.4, .run_queue = 0.5}),
              blames(Cause::kCompute, Layer::kHost));
  EXPECT_THAT(explain_slow({.cpu = 0.6, .run_queue = 0.4}, {.cpu = 0.2, .run_queue = 0.1}),
              blames(Cause::kCompute, Layer::kHost));
}

TEST(Layers, SaysWhatHoldsAGpuBack) {
  const Device healthy{.pcie_width = 16,
                       .pcie_most_width = 16,
                       .pcie_generation = 5,
                       .pcie_most_generation = 5,
                       .clock_mhz = 1700,
                       .most_clock_mhz = 1980,
                       .throttle_reasons = 0x4};
  const auto summary = [&](auto change) {
    Device device = healthy;
    change(device);
    const Finding finding = explain_slow({.device = device}, {.device = healthy});
    EXPECT_THAT(finding, blames(Cause::kCompute, Layer::kDevice));
    return finding.summary;
  };
  EXPECT_EQ(summary([](Device&) {}), "Slow.");
  EXPECT_EQ(summary([](Device& gpu) { gpu.clock_mhz = 900; }),
            "Slow; its GPU runs at 900 of 1980 MHz, held back by its power cap.");
  EXPECT_THAT(summary([](Device& gpu) { gpu.throttle_reasons = 0x40; }), HasSubstr("its temperature"));
  EXPECT_THAT(summary([](Device& gpu) { gpu.pcie_width = 4; }), HasSubstr("generation 5 x4"));
  EXPECT_THAT(summary([](Device& gpu) { gpu.is_unresponsive = true; }), HasSubstr("does not answer"));
  EXPECT_EQ(summary([](Device& gpu) {
              gpu = {
                  .pcie_generation = 1, .pcie_most_generation = 5, .clock_mhz = 200, .throttle_reasons = 0x1};
            }),
            "Slow.")
      << "it is idle";
}

TEST(Layers, AHangKeepsItsCauseAndGainsEvidence) {
  MadeUpJob job(3);
  job.samples[1].state = ProcessState::kStopped;
  Finding hang = slow_rank();
  std::tie(hang.kind, hang.cause, hang.layer) = std::tuple(FindingKind::kHang, Cause::kSilent, Layer::kHost);
  const Finding finding = job.run(3s).explained(hang);
  EXPECT_THAT(finding, blames(Cause::kSilent, Layer::kHost));
  EXPECT_EQ(finding.ranks, hang.ranks);
  EXPECT_THAT(finding.evidence,
              ::testing::StartsWith(R"({"steps":5,"counters":[{"rank":1,"state":"stopped",)"));
}

TEST(Layers, AStallIsTheLibrarysUnlessTheNetworkShowsAFault) {
  const auto explained = [](const auto& fault) {
    MadeUpJob job(3);
    job.ring().each_tick = ports_with({}, hold_back);
    job.run(1s).streams[0].backed_up = 1;
    job.each_tick = fault;
    return job.run(3s).explained(
        {.kind = FindingKind::kHang, .cause = Cause::kStalled, .layer = Layer::kApplication});
  };
  EXPECT_THAT(explained([](int, Sample&) {}), blames(Cause::kStalled, Layer::kLibrary));
  EXPECT_THAT(explained(ports_with({2}, [](Port& port) { ++port.errors; })),
              blames(Cause::kStalled, Layer::kNetwork));
  EXPECT_THAT(explained([](int rank, Sample& sample) { sample.network->retransmits += rank == 0 ? 1 : 0; }),
              blames(Cause::kStalled, Layer::kNetwork));
  EXPECT_THAT(explained([](int rank, Sample& sample) { sample.network->retransmits += rank == 2 ? 1 : 0; }),
              blames(Cause::kStalled, Layer::kLibrary))
      << "it has nothing to send, so they are another program's";

  const Finding cut = explained([](int rank, Sample& sample) {
    ++sample.network->retransmits;
    sample.network->ports[0].is_up = rank != 2;
  });
  EXPECT_THAT(cut, blames(Cause::kStalled, Layer::kNetwork));
  EXPECT_THAT(cut.summary, HasSubstr("rank 2 has lost the link"));
  EXPECT_TRUE(cut.ranks.empty());
}

TEST(Vitals, AnswersForShortAndLongSpans) {
  MadeUpJob job(2);
  job.each_tick = [](int rank, Sample& sample) {
    sample.run_queue += of_tick(0.5);
    sample.written_bytes += rank == 0 ? 4096 : 1 << 20;
  };
  job.run(500s).each_tick = [](int, Sample&) {};
  job.run(100s);
  EXPECT_EQ(job.vitals.starved_share(TraceRank(0), 10s), 0);
  EXPECT_NEAR(job.vitals.starved_share(TraceRank(0), 200s), 0.25, 0.02);
  EXPECT_FALSE(job.vitals.is_writing(TraceRank(0), 101s)) << "a log is no checkpoint";
  EXPECT_TRUE(job.vitals.is_writing(TraceRank(1), 101s));
  EXPECT_FALSE(job.vitals.is_writing(TraceRank(1), 99s));
  EXPECT_FALSE(job.vitals.is_writing(TraceRank(9), 101s));
}

TEST(Vitals, SurvivesCountersThatLeapAndFall) {
  MadeUpJob job(3);
  job.ring().each_tick = [](int, Sample& sample) {
    const int64_t count = kLargestCount - sample.written_bytes;
    sample.written_bytes = count;
    sample.run_queue = Nanos(count);
    for (Connection& end : sample.network->connections)
      end = {end.id, count, count, Nanos(count), Nanos(count), Nanos(count), count, count, 0};
  };
  EXPECT_THAT(job.run(60s).named(), IsEmpty());
  EXPECT_EQ(job.vitals.starved_share(TraceRank(0), 10s), 1);
  EXPECT_THAT(job.explained(slow_rank()).evidence, ::testing::Not(HasSubstr("null")));
}

}  // namespace
}  // namespace lockstep::live
