// Plays a simulated job's agents to a collector, over real gRPC. bench/collector.py runs it.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <thread>
#include <utility>

#include "core/dates.h"
#include "core/text.h"
#include "live/agent/ring_reader.h"
#include "live/cluster/connection.h"
#include "live/cluster/daemon.h"

namespace lockstep::live {
namespace {

constexpr int32_t kRanksPerAgent = 8;
constexpr Nanos kCallEvery = 10ms;
constexpr int64_t kCallsPerStep = 10;

// A step is eight all-reduces among a host's ranks, one across the hosts, and one of all ranks.
enum Row : uint16_t { kTensor, kData, kWorld };
constexpr int64_t kTensorCalls = 8;

Row row_of(int64_t position) {
  const int64_t in_step = position % kCallsPerStep;
  if (in_step < kTensorCalls) return kTensor;
  return in_step == kTensorCalls ? kData : kWorld;
}

// How many of the first `calls` are in that group.
int64_t count_in(Row row, int64_t calls) {
  const int64_t steps = calls / kCallsPerStep;
  const int64_t rest = calls % kCallsPerStep;
  if (row == kTensor) return (steps * kTensorCalls) + std::min(rest, kTensorCalls);
  return steps + (row == kData && rest > kTensorCalls ? 1 : 0);
}

// The same for the same arguments, so that a call that is sent again is the same call.
Nanos jitter(int32_t rank, int64_t position, Nanos most) {
  uint64_t bits = ((static_cast<uint64_t>(rank) << 40) + position) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 31)) * 0xbf58476d1ce4e5b9;
  return Nanos((bits >> 32) % most.count());
}

// Every call is a function of rank and position, so the agents share nothing.
struct Job {
  int32_t ranks = 0;
  int32_t culprit = 0;
  int64_t skipped = 0;  // the position that the culprit never enters: the first of a step
  Nanos start{};

  // The culprit's host waits for it, and all others wait for that host in the step's data call.
  [[nodiscard]] int64_t stuck_at(int32_t rank) const {
    return rank / kRanksPerAgent == culprit / kRanksPerAgent ? skipped : skipped + kTensorCalls;
  }

  [[nodiscard]] ProbedCall call(int32_t rank, int64_t position) const {
    const Nanos slot = start + (position * kCallEvery);
    const Nanos entry = slot + 7ms + jitter(rank, position, 1ms);
    return {.position = position,
            .sequence = count_in(row_of(position), position + 1),
            .start = entry,
            .awaited = entry,
            .end = slot + 9ms + jitter(rank, ~position, 20us),
            .size = ByteCount(row_of(position) == kWorld ? 4 : 1 << 20),
            .group = row_of(position),
            .op = Op::kAllReduce,
            .type = ElementType::kFloat32};
  }

  [[nodiscard]] std::vector<ProbedGroup> groups(int32_t rank, int64_t entered) const {
    const int32_t host = rank / kRanksPerAgent;
    const int32_t slot = rank % kRanksPerAgent;
    const auto group = [&](Row row, uint64_t number, int32_t size, int32_t place) {
      return ProbedGroup{.row = row,
                         .id = (3 * number) + row + 1,
                         .size = size,
                         .place = place,
                         .entered = count_in(row, entered)};
    };
    return {group(kTensor, host, kRanksPerAgent, slot), group(kData, slot, ranks / kRanksPerAgent, host),
            group(kWorld, 0, ranks, rank)};
  }

  [[nodiscard]] Report report(int32_t rank, int64_t first_row, Nanos now) const {
    int64_t ended = std::min((now - start) / kCallEvery, stuck_at(rank));
    if (ended < stuck_at(rank) && call(rank, ended).end <= now) ++ended;
    ProbedCall next = call(rank, ended);
    next.end = 0ns;
    const bool is_in_next = next.start <= now && (rank != culprit || ended != skipped);
    const int64_t last_row = std::min(ended, first_row + int64_t{RingReader::kMostEndedCalls});

    Report report{.rank = {.ring = RingId(start.count() + rank),
                           .job = "load",
                           .launch = std::to_string(start.count()),
                           .host = fmt::format("node{}", rank / kRanksPerAgent),
                           .rank = TraceRank(rank),
                           .world_size = ranks},
                  .taken = now,
                  .groups = groups(rank, ended + (is_in_next ? 1 : 0)),
                  .first_row = static_cast<uint64_t>(first_row),
                  .is_behind = last_row < ended,
                  .sample = {.state = ProcessState::kRunning, .cpu = now - start}};
    for (int64_t row = first_row; row < last_row; ++row) report.ended.push_back(call(rank, row));
    if (is_in_next) report.open.push_back(next);
    return report;
  }
};

struct Tally {
  int64_t calls = 0;  // taken by the collector, each counted once
  int64_t batches = 0;
  int64_t failures = 0;
  Nanos longest_gap{};  // between two receipts, once there has been one
};

// Like a real agent, it has one batch on its way, and after a failure goes back to what has been stored.
Tally play_agent(const Job& job, int32_t host, Sink& link, Nanos until) {
  using Rows = std::array<int64_t, kRanksPerAgent>;
  Rows sent{};
  Rows stored{};
  Tally tally;
  Nanos last_receipt{};
  const Nanos heartbeat = heartbeat_for(job.ranks);
  Nanos due = job.start + jitter(host, 0, heartbeat);
  while (due < until) {
    std::this_thread::sleep_for(due - current_time());
    const Nanos now = current_time();
    due = now + heartbeat;
    Batch batch;
    for (int32_t slot = 0; slot < kRanksPerAgent; ++slot) {
      batch.push_back(job.report((host * kRanksPerAgent) + slot, sent[slot], now));
      sent[slot] += std::ssize(batch.back().ended);
    }
    try {
      for (const Receipt& receipt : link.take(std::move(batch)))
        stored[(receipt.ring.value - job.start.count()) % kRanksPerAgent] =
            static_cast<int64_t>(receipt.stored_rows);
    } catch (const Error& failure) {
      if (tally.failures++ == 0 && host == 0) fmt::print(stderr, "collector_load: {}\n", failure.what());
      sent = stored;
      continue;
    }
    const Nanos earlier = std::exchange(last_receipt, current_time());
    if (tally.batches++ > 0) tally.longest_gap = std::max(tally.longest_gap, last_receipt - earlier);
    tally.calls = std::max(tally.calls, std::reduce(sent.begin(), sent.end()));
  }
  return tally;
}

int run(std::span<char*> words) {
  const auto number = [&](size_t i) { return i < words.size() ? parse_integer(words[i]).value_or(-1) : -1; };
  const int64_t ranks = number(2);
  if (words.size() != 6 || ranks < int64_t{2} * kRanksPerAgent || ranks > kMaxRanks ||
      ranks % kRanksPerAgent != 0 || number(3) < 0 || number(3) >= ranks || number(4) < 0 ||
      number(5) <= number(4)) {
    throw UsageError(
        "usage: collector_load HOST:PORT RANKS CULPRIT STOP END, as in 127.0.0.1:9760 1024 77 20 30. "
        "RANKS is a multiple of 8 from 16, and CULPRIT stops after STOP of END seconds.");
  }
  allow_many_files();
  const Transport& transport = load_transport();
  const LinkSettings settings = settle(LinkOptions{.address = words[1]});
  const Job job{.ranks = static_cast<int32_t>(ranks),
                .culprit = static_cast<int32_t>(number(3)),
                .skipped = std::chrono::seconds(number(4)) / kCallEvery,
                .start = current_time()};
  const Nanos until = job.start + std::chrono::seconds(number(5));

  std::vector<Tally> tallies(ranks / kRanksPerAgent);
  std::vector<std::jthread> agents;
  agents.reserve(tallies.size());
  for (int32_t host = 0; host < std::ssize(tallies); ++host)
    agents.emplace_back(
        [&, host] { tallies[host] = play_agent(job, host, *transport.link(settings), until); });
  agents.clear();

  Tally total;
  for (const Tally& tally : tallies) {
    total = {.calls = total.calls + tally.calls,
             .batches = total.batches + tally.batches,
             .failures = total.failures + tally.failures,
             .longest_gap = std::max(total.longest_gap, tally.longest_gap)};
  }
  int64_t calls_made = 0;
  for (int32_t rank = 0; rank < job.ranks; ++rank) calls_made += job.stuck_at(rank);
  const nlohmann::json summary{{"calls_made", calls_made},
                               {"calls_taken", total.calls},
                               {"batches", total.batches},
                               {"failures", total.failures},
                               {"longest_gap_seconds", seconds(total.longest_gap)},
                               {"stopped_at", seconds(job.call(job.culprit, job.skipped).start)}};
  fmt::print("{}\n", summary.dump());
  return 0;
}

}  // namespace
}  // namespace lockstep::live

int main(int argc, char** argv) try {
  return lockstep::live::run({argv, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "collector_load: %s\n", error.what());
  return 1;
}
