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

using Batch = std::vector<Operation*>;

// Takes one worker's operations in order of start. Its first is taken to have been ready no earlier than it
// began, as the step before may not have been recorded.
void find_readiness(std::span<Operation* const> own) {
  std::priority_queue<Nanos, std::vector<Nanos>, std::greater<>> running;
  std::optional<Nanos> last_end;
  for (Operation* operation : own) {
    const Interval span = operation->span;
    for (; !running.empty() && running.top() <= span.begin + kRounding; running.pop())
      last_end = std::max(last_end.value_or(Nanos::min()), running.top());
    operation->ready = std::min(span.begin, last_end.value_or(span.begin));
    running.push(span.end);
  }
}

// The calls of one worker, with each batch of messages as one.
std::vector<Batch> batches_of(std::span<Operation* const> own) {
  std::vector<Batch> batches;
  std::vector<Operation*> messages;
  for (Operation* call : own) {
    if (call->meeting >= 0) (call->peer >= 0 ? messages : batches.emplace_back()).push_back(call);
  }
  std::ranges::stable_sort(messages, {}, [](const Operation* message) { return message->span.end; });
  for (size_t i = 0; i < messages.size(); ++i) {
    if (i == 0 || messages[i]->span.end - batches.back().front()->span.end > kSameEnd) batches.emplace_back();
    batches.back().push_back(messages[i]);
  }
  return batches;
}

}  // namespace

void restore_waits(std::span<Operation> step) {
  std::vector<Operation*> operations;
  for (Operation& operation : step) {
    if (operation.happened) operations.push_back(&operation);
  }
  std::ranges::stable_sort(operations, {}, &Operation::worker);
  std::vector<Batch> batches;
  for (const std::span<Operation*> own : chunks_by(operations, &Operation::worker)) {
    find_readiness(own);
    append(batches, batches_of(own));
  }

  std::map<int32_t, Nanos> all_ready;  // by meeting
  for (const Batch& batch : batches) {
    const Nanos ready = std::ranges::min(project(batch, &Operation::ready));
    for (Operation* call : batch) {
      call->ready = ready;
      Nanos& latest = all_ready.try_emplace(call->meeting, ready).first->second;
      latest = std::max(latest, ready);
    }
  }
  for (const Batch& batch : batches) {
    Interval span = batch.front()->span;
    bool is_last = false;
    for (const Operation* call : batch) {
      span = {std::min(span.begin, call->span.begin), std::max(span.end, call->span.end)};
      is_last = is_last || call->ready == all_ready[call->meeting];
    }
    if (!is_last) span.begin = batch.front()->ready;
    for (Operation* call : batch) call->span = span;
  }
}

}  // namespace lockstep::parse
