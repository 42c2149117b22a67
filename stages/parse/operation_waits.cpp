#include "stages/parse/operation_waits.h"

#include <algorithm>
#include <map>
#include <optional>
#include <queue>

#include "core/algorithms.h"

namespace lockstep::parse {
namespace {

// Times have been through single precision, so an operation may seem to end after the next has begun.
constexpr Nanos kRounding = 100us;
// The sends and receives of one batch return together.
constexpr Nanos kSameEnd = 10us;

struct Arrival {
  Operation* operation = nullptr;
  Nanos ready{};
};

// Takes one worker's operations in order of start. Its first is taken to have been ready no earlier than it
// began, as the step before may not have been recorded.
void find_readiness(std::span<Arrival> arrivals) {
  std::priority_queue<Nanos, std::vector<Nanos>, std::greater<>> running;
  std::optional<Nanos> last_end;
  for (Arrival& arrival : arrivals) {
    const Interval span = arrival.operation->span;
    for (; !running.empty() && running.top() <= span.begin + kRounding; running.pop())
      last_end = std::max(last_end.value_or(Nanos::min()), running.top());
    arrival.ready = std::min(span.begin, last_end.value_or(span.begin));
    running.push(span.end);
  }
}

// The calls of one worker, with each batch of messages as one.
std::vector<std::vector<Arrival*>> batches_of(std::span<Arrival> arrivals) {
  std::vector<std::vector<Arrival*>> batches;
  std::vector<Arrival*> messages;
  for (Arrival& arrival : arrivals) {
    if (arrival.operation->meeting < 0) continue;
    (arrival.operation->peer >= 0 ? messages : batches.emplace_back()).push_back(&arrival);
  }
  const auto end_of = [](const Arrival* arrival) { return arrival->operation->span.end; };
  std::ranges::stable_sort(messages, {}, end_of);
  for (size_t i = 0; i < messages.size(); ++i) {
    if (i == 0 || end_of(messages[i]) - end_of(batches.back().front()) > kSameEnd) batches.emplace_back();
    batches.back().push_back(messages[i]);
  }
  return batches;
}

}  // namespace

void restore_waits(std::span<Operation> step) {
  std::vector<Arrival> arrivals;
  for (Operation& operation : step) {
    if (operation.happened) arrivals.push_back({.operation = &operation});
  }
  const auto worker_of = [](const Arrival& arrival) { return arrival.operation->worker; };
  std::ranges::stable_sort(arrivals, {}, worker_of);
  std::vector<std::vector<Arrival*>> batches;
  for (const std::span<Arrival> own : chunks_by(arrivals, worker_of)) {
    find_readiness(own);
    append(batches, batches_of(own));
  }

  std::map<int32_t, Nanos> all_ready;  // by meeting
  for (const std::vector<Arrival*>& batch : batches) {
    const Nanos ready = std::ranges::min(project(batch, &Arrival::ready));
    for (Arrival* arrival : batch) {
      arrival->ready = ready;
      Nanos& latest = all_ready.try_emplace(arrival->operation->meeting, ready).first->second;
      latest = std::max(latest, ready);
    }
  }
  for (const std::vector<Arrival*>& batch : batches) {
    Interval span = batch.front()->operation->span;
    bool is_last = false;
    for (const Arrival* arrival : batch) {
      const Operation& call = *arrival->operation;
      span = {std::min(span.begin, call.span.begin), std::max(span.end, call.span.end)};
      is_last = is_last || arrival->ready == all_ready[call.meeting];
    }
    if (!is_last) span.begin = batch.front()->ready;
    for (const Arrival* arrival : batch) arrival->operation->span = span;
  }
}

}  // namespace lockstep::parse
