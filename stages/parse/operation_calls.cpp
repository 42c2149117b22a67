#include "stages/parse/operation_calls.h"

#include <algorithm>
#include <set>

namespace lockstep::parse {
namespace {

// Both ends of a message are given the same start, but for rounding.
constexpr Nanos kSameStart = 250us;

std::string_view description_of(Reach reach) {
  if (reach == Reach::kTensor) return "tensor";
  if (reach == Reach::kData) return "data";
  if (reach == Reach::kEmbedding) return "embedding";
  return reach == Reach::kEveryone ? "default_pg" : "pipeline";
}

// The messages that one worker sends another in one direction of the pipeline, each in order of start.
struct Channel {
  std::vector<Operation*> sends;
  std::vector<Operation*> receives;
};

// Counting would not do, since a schedule with several chunks also records calls that it never launches.
void pair_by_start(const Channel& channel, int32_t& meetings) {
  auto receive = channel.receives.begin();
  for (Operation* send : channel.sends) {
    while (receive != channel.receives.end() && (*receive)->span.begin < send->span.begin - kSameStart)
      ++receive;
    if (receive == channel.receives.end()) return;
    if ((*receive)->span.begin > send->span.begin + kSameStart) continue;
    send->meeting = (*receive++)->meeting = meetings++;
  }
}

}  // namespace

OperationCalls::OperationCalls(std::span<const Worker> workers, std::span<const Operation> operations)
    : workers_(workers) {
  for (const Worker& worker : workers) {
    stages_ = std::max(stages_, worker.stage + 1);
    workers_by_place_.try_emplace({worker.replica, worker.stage, worker.tensor, worker.context},
                                  static_cast<int32_t>(&worker - workers.data()));
  }
  std::map<Circle, std::set<TraceRank>> members;
  for (const Operation& operation : operations) {
    if (operation.meaning.reach != Reach::kAlone)
      members[circle_of(operation)].insert(workers[operation.worker].rank);
  }
  for (const auto& [circle, ranks] : members) {
    if (ranks.size() < 2) continue;
    rows_[circle] = static_cast<int32_t>(groups_.size());
    groups_.push_back({.name = std::to_string(groups_.size()),
                       .description = std::string(description_of(std::get<Reach>(circle))),
                       .members = RankSet({ranks.begin(), ranks.end()}),
                       .size = static_cast<int32_t>(ranks.size()),
                       .backend = Backend::kDevice});
  }
}

OperationCalls::Circle OperationCalls::circle_of(const Operation& operation) const {
  const Worker& worker = workers_[operation.worker];
  const Reach reach = operation.meaning.reach;
  if (reach == Reach::kEveryone) return {reach, 0, 0, 0};
  if (reach == Reach::kData) return {reach, worker.stage, worker.tensor, 0};
  if (reach == Reach::kTensor) return {reach, worker.stage, worker.replica, worker.context};
  return {is_message(reach) ? Reach::kForward : reach, worker.replica, worker.tensor, worker.context};
}

int32_t OperationCalls::neighbour(int32_t worker, int32_t stages_on) const {
  const Worker& own = workers_[worker];
  const auto found = workers_by_place_.find(
      {own.replica, (own.stage + stages_on + stages_) % stages_, own.tensor, own.context});
  return found == workers_by_place_.end() || found->second == worker ? -1 : found->second;
}

void OperationCalls::pair_messages(std::span<Operation> step, int32_t& meetings) const {
  std::map<std::pair<int32_t, Reach>, Channel> channels;  // by sender
  for (Operation& operation : step) {
    const Reach reach = operation.meaning.reach;
    if (!is_message(reach) || operation.group < 0) continue;
    const bool sends = operation.meaning.op == Op::kSend;
    operation.peer = neighbour(operation.worker, (reach == Reach::kForward) == sends ? 1 : -1);
    if (operation.peer < 0) {
      operation.group = -1;
      continue;
    }
    Channel& channel = channels[{sends ? operation.worker : operation.peer, reach}];
    (sends ? channel.sends : channel.receives).push_back(&operation);
  }
  for (const auto& [sender, channel] : channels) pair_by_start(channel, meetings);
  for (Operation& operation : step) operation.happened = operation.peer < 0 || operation.meeting >= 0;
}

void OperationCalls::find_meetings(std::span<Operation> step) const {
  int32_t meetings = 0;
  std::map<std::pair<int32_t, int32_t>, int32_t> made;            // by worker and name
  std::map<std::tuple<int32_t, int32_t, int32_t>, int32_t> open;  // by group, name and that count
  for (Operation& operation : step) {
    const auto row = rows_.find(circle_of(operation));
    if (row == rows_.end()) continue;
    operation.group = row->second;
    if (is_message(operation.meaning.reach)) continue;
    const auto [meeting, is_new] = open.try_emplace(
        {operation.group, operation.name, made[{operation.worker, operation.name}]++}, meetings);
    if (is_new) ++meetings;
    operation.meeting = meeting->second;
  }
  pair_messages(step, meetings);
}

}  // namespace lockstep::parse
