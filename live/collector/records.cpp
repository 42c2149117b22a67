#include "live/collector/records.h"

#include <fmt/core.h>

namespace lockstep::live {
namespace {

int64_t bytes_of(ElementType type) {
  using enum ElementType;
  if (type == kInt64 || type == kUint64 || type == kFloat64) return 8;
  if (type == kInt32 || type == kUint32 || type == kFloat32) return 4;
  return type == kInt16 || type == kUint16 || type == kFloat16 || type == kBfloat16 ? 2 : 1;
}

// Only a reduction needs its members to agree on the type; other calls move bytes. A receive's buffer may be
// larger than its message, so a message's size says nothing.
void describe_payload(const ProbedCall& call, RecordedCall& recorded) {
  if (!has_uniform_size(call.op) || call.has(ProbedCall::kUneven) || call.size == kUnknownSize) return;
  const bool reduces = call.op != Op::kAllGather && call.op != Op::kBroadcast;
  recorded.input_elements = call.size.value / (reduces ? bytes_of(call.type) : 1);
  if (reduces && call.type != ElementType::kUnknown) recorded.type = name_of(call.type);
}

class Recorder {
 public:
  explicit Recorder(const LiveRank& rank) : rank_(rank) {
    const ProbedRank& identity = rank.identity;
    record_.header = {identity.rank, identity.world_size, identity.world_size, rank.taken};
  }

  RecordedGroup& group(uint16_t row) {
    const auto [entry, is_new] = rows_.try_emplace(row, static_cast<int32_t>(record_.groups.size()));
    if (is_new) record_.groups.push_back({.group = rank_.groups.at(row).shared->group, .local_id = row});
    return record_.groups[entry->second];
  }

  RecordedCall& add(const ProbedCall& call) {
    group(call.group).has_transfers |= is_point_to_point(call.op);
    const bool is_queued =
        call.has(ProbedCall::kQueued) || rank_.groups.at(call.group).own.library == Library::kTorchOnDevice;
    const CallState if_open = is_queued ? CallState::kEnqueued : CallState::kStarted;
    // Counted from 1, so that the record never passes for whole. Messages are then paired from the first that
    // is pending at either end: tags reorder them, and a send may end before its receive has begun.
    RecordedCall& recorded =
        record_.calls.emplace_back(RecordedCall{.group = rows_.at(call.group),
                                                .position = call.position + 1,
                                                .sequence = call.sequence,
                                                .op = call.op,
                                                .state = call.end == 0ns ? if_open : CallState::kFinished,
                                                .peer = is_point_to_point(call.op) ? call.peer : -1,
                                                .created = call.start});
    describe_payload(call, recorded);
    // A record has no place for the root, which members have to agree on as they do on the type.
    if (call.peer >= 0 && !is_point_to_point(call.op)) recorded.type = fmt::format("root {}", call.peer);
    return recorded;
  }

  RankRecord finish() && {
    record_.header.calls = std::ssize(record_.calls);
    record_.header.finished_calls =
        record_.header.calls - std::ranges::count_if(record_.calls, &RecordedCall::pending);
    return std::move(record_);
  }

 private:
  const LiveRank& rank_;
  RankRecord record_;
  std::map<uint16_t, int32_t> rows_;
};

int64_t messages_ended(const Membership& membership, int32_t peer, Op op) {
  const auto found = membership.messages.find({peer, op});
  return found == membership.messages.end() ? 0 : found->second;
}

// Calls that are awaited together end together, so an open message may long have arrived. It has if the other
// end has come through more of its kind.
bool has_arrived(const ProbedCall& call, const LiveRank& rank, const Job& job) {
  const Membership& own = rank.groups.at(call.group);
  const JobGroup& group = *own.shared;
  if (!is_point_to_point(call.op) || call.peer < 0 || std::ssize(group.by_place) != group.group.size)
    return false;
  const auto peer = job.ranks().find(group.group.members[call.peer]);
  if (peer == job.ranks().end() || !rank.has_all_calls || !peer->second.has_all_calls) return false;
  const Membership* theirs = peer->second.membership_in(group);
  const int32_t place = group.sorted_places.empty() ? own.own.place : group.sorted_places[own.own.place];
  const auto earlier = std::ranges::count_if(rank.open, [&](const ProbedCall& other) {
    return other.position < call.position &&
           std::tie(other.group, other.peer, other.op) == std::tie(call.group, call.peer, call.op);
  });
  return theirs != nullptr && messages_ended(*theirs, place, call.op == Op::kSend ? Op::kRecv : Op::kSend) >
                                  messages_ended(own, call.peer, call.op) + earlier;
}

}  // namespace

RankRecord record_of(const LiveRank& rank, const Job& job, Nanos hang_after) {
  Recorder recorder(rank);
  for (const auto& [row, membership] : rank.groups) {
    if (membership.own.entered > 0) recorder.group(row).entered = membership.own.entered;
  }
  const auto is_under_way = [&](const ProbedCall& call) {
    return rank.waited_for(call) > 0ns && !has_arrived(call, rank, job);
  };
  const bool waits_for_another = std::ranges::any_of(rank.open, is_under_way);
  for (const ProbedCall& call : latest_calls(rank, kCallsBeforeHang)) {
    if (call.end == 0ns && waits_for_another && has_arrived(call, rank, job)) continue;
    const Nanos waited = call.end == 0ns ? rank.waited_for(call) : 0ns;
    // A receive may be posted long before it is needed, and then holds nobody up.
    if (call.end == 0ns && waited == 0ns && is_point_to_point(call.op) && !call.has(ProbedCall::kQueued))
      continue;
    recorder.add(call).timed_out_after = waited >= hang_after ? waited : 0ns;
  }
  return std::move(recorder).finish();
}

RankRecord record_at(const LiveRank& rank, std::span<const ProbedCall> lead_up, Nanos waited) {
  Recorder recorder(rank);
  for (const ProbedCall& call : lead_up.first(lead_up.size() - 1))
    recorder.add(call).state = CallState::kFinished;
  RecordedCall& last = recorder.add(lead_up.back());
  last.state = CallState::kStarted;
  last.timed_out_after = waited;
  RankRecord record = std::move(recorder).finish();
  record.header.last_seen = lead_up.back().start;
  return record;
}

}  // namespace lockstep::live
