#pragma once

#include <span>
#include <vector>

#include "core/intervals.h"
#include "stages/parse/operation_names.h"
#include "stages/parse/operation_workers.h"

namespace lockstep::parse {

// What one worker did once, in an operation timeline.
struct Operation {
  Interval span;
  int32_t step = 0;
  int32_t name = 0;
  int32_t thread = 0;
  int32_t worker = 0;
  OperationMeaning meaning;
  // These are known after find_meetings().
  bool happened = true;
  int32_t group = -1;    // -1 if no other recorded worker takes part
  int32_t peer = -1;     // the worker at the other end of a message
  int32_t meeting = -1;  // shared by the calls of one collective or message of a step
  // When the worker's previous operation ended. It is known after restore_waits().
  Nanos ready{};
};

// Works out who communicates with whom, which the file does not say.
class OperationCalls {
 public:
  // `workers` has to outlive it.
  OperationCalls(std::span<const Worker> workers, std::span<const Operation> operations);

  // Takes the operations of one step, in order of start.
  void find_meetings(std::span<Operation> step) const;
  // It holds only workers that were recorded.
  [[nodiscard]] const Group& group(int32_t row) const { return groups_[row]; }

 private:
  using Circle = std::tuple<Reach, int32_t, int32_t, int32_t>;  // a reach, and what its workers share

  [[nodiscard]] Circle circle_of(const Operation& operation) const;
  // The worker that many stages on, round the pipeline's end if need be; -1 if it was not recorded.
  [[nodiscard]] int32_t neighbour(int32_t worker, int32_t stages_on) const;
  void pair_messages(std::span<Operation> step, int32_t& meetings) const;

  std::span<const Worker> workers_;
  int32_t stages_ = 0;
  std::map<std::tuple<int32_t, int32_t, int32_t, int32_t>, int32_t> workers_by_place_;
  std::map<Circle, int32_t> rows_;  // of groups_
  std::vector<Group> groups_;
};

}  // namespace lockstep::parse
