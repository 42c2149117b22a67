#include "live/agent/agent.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "live/clock.h"
#include "live/warn.h"

namespace lockstep::live {
namespace {

constexpr Nanos kLongestBackOff = 500ms;
constexpr Nanos kLongestLastDrain = 5s;
// A batch is sent once it has passed this. No report is as large, so a batch stays under twice as much.
constexpr size_t kFullBatchBytes = size_t{1} << 20;

size_t most_bytes_of(const Report& report) {
  return 4096 + (report.groups.size() * 128) +
         ((report.ended.size() + report.open.size()) * sizeof(ProbedCall));
}

}  // namespace

Agent::Agent(std::filesystem::path rings, Sink& sink) : folder_(std::move(rings)), sink_(sink) {}

void Agent::run(const std::stop_token& stop) {
  Nanos pause = kHeartbeat;
  while (!stop.stop_requested()) {
    const Nanos start = steady_time();
    const Outcome outcome = beat();
    pause = outcome == Outcome::kFailed ? std::min(2 * pause, kLongestBackOff) : heartbeat();
    if (outcome != Outcome::kBehind) sleep_until(start + pause, stop);
  }
  const Nanos deadline = steady_time() + kLongestLastDrain;
  while (beat() == Outcome::kBehind && steady_time() < deadline) {
  }
}

Nanos Agent::heartbeat() const {
  int32_t smallest_job = rings_.empty() ? 0 : kMaxRanks;
  for (const auto& [name, ring] : rings_) smallest_job = std::min(smallest_job, ring.reader->world_size());
  return heartbeat_for(smallest_job);
}

Agent::Outcome Agent::beat() {
  Outcome outcome = Outcome::kUpToDate;
  try {
    find_rings();
    report_all();
    if (std::ranges::any_of(rings_, [](const auto& ring) { return ring.second.reader->has_more(); }))
      outcome = Outcome::kBehind;
  } catch (const std::exception& failure) {
    recover_from(failure);
    outcome = Outcome::kFailed;
  }
  std::erase_if(rings_, [](const auto& ring) { return ring.second.is_done; });
  return outcome;
}

void Agent::find_rings() {
  std::set<std::string> still_aside;
  for (const std::string& name : folder_.scan()) {
    if (rings_.contains(name)) continue;
    try {
      if (set_aside_.contains(name)) {
        folder_.remove_if_abandoned(name);
      } else {
        auto reader = std::make_unique<RingReader>(folder_.path() / name);
        rings_[name] = {.reader = std::move(reader), .number = rings_found_++};
        continue;
      }
    } catch (const std::exception& cause) {
      set_aside(name, cause);
    }
    still_aside.insert(name);
  }
  set_aside_ = std::move(still_aside);
}

void Agent::set_aside(const std::string& name, const std::exception& cause) {
  warn(fmt::format("{} is left out: {}. Its rank goes unwatched until the job is started again.",
                   (folder_.path() / name).string(), cause.what()));
  set_aside_.insert(name);
}

void Agent::report_all() {
  std::vector<pid_t> processes;
  for (auto& [name, ring] : rings_) {
    ring.process = ring.reader->find_process();
    if (ring.process > 0) processes.push_back(*ring.process);
  }
  std::vector<Sample> samples = sampler_.sample(processes);

  Batch batch;
  std::vector<Followed*> senders;
  size_t bytes = 0;
  auto next_sample = samples.begin();
  for (auto& [name, ring] : rings_) {
    Sample* sample = ring.process > 0 ? &*next_sample++ : nullptr;
    try {
      batch.push_back(ring.reader->read());
    } catch (const Error& cause) {
      set_aside(name, cause);
      ring.is_done = true;
      continue;
    }
    // Only the reader may say that a process is gone, since it knows whether calls are left to send.
    if (sample != nullptr && sample->state != ProcessState::kGone) batch.back().sample = std::move(*sample);
    senders.push_back(&ring);
    bytes += most_bytes_of(batch.back());
    if (bytes < kFullBatchBytes) continue;
    send(std::exchange(batch, {}), std::exchange(senders, {}));
    bytes = 0;
  }
  // Even an empty one, so that a wrong address or token shows before any job depends on it.
  if (!batch.empty() || rings_.empty()) send(std::move(batch), senders);
}

void Agent::send(Batch batch, const std::vector<Followed*>& senders) {
  std::vector<bool> is_last;
  for (const Report& report : batch) is_last.push_back(report.sample.state == ProcessState::kGone);

  std::map<RingId, uint64_t> stored_rows;
  for (const Receipt& receipt : sink_.take(std::move(batch))) stored_rows[receipt.ring] = receipt.stored_rows;
  if (!std::exchange(warnings_, {}).empty()) inform("the collector takes reports again");

  for (size_t i = 0; i < senders.size(); ++i) {
    RingReader& reader = *senders[i]->reader;
    const auto stored = stored_rows.find(reader.id());
    if (stored == stored_rows.end()) continue;
    reader.acknowledge(stored->second);
    if (!is_last[i]) continue;
    folder_.remove(fmt::format("{}{}", reader.id().value, probes::kRingSuffix));
    senders[i]->is_done = true;
  }
}

void Agent::recover_from(const std::exception& failure) {
  constexpr size_t kMostWarnings = 8;
  if (warnings_.size() < kMostWarnings && warnings_.insert(failure.what()).second)
    warn(fmt::format("no job is watched for now, and the agent keeps trying: {}", failure.what()));
  for (auto& [name, ring] : rings_) ring.reader->rewind();
  shed_dead_rings();
}

void Agent::shed_dead_rings() {
  std::map<int64_t, std::string> dead;
  for (auto& [name, ring] : rings_) {
    if (!ring.is_done && !ring.reader->find_process()) dead[ring.number] = name;
  }
  const size_t room = folder_.room_for_dead_rings();
  if (dead.size() <= room) return;
  const std::string warning = fmt::format(
      "more than {} in {} have ended since a collector last answered, so the oldest are being deleted.",
      counted(static_cast<int64_t>(room), "rank"), folder_.path().string());
  if (warnings_.insert(warning).second) warn(warning);
  for (; dead.size() > room; dead.erase(dead.begin())) {
    folder_.remove(dead.begin()->second);
    rings_.erase(dead.begin()->second);
  }
}

}  // namespace lockstep::live
