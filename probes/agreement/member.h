#pragma once

#include "probes/agreement/board.h"

namespace lockstep::probes::agreement {

struct Turn {
  Epoch epoch = 0;
  uint64_t call = 0;  // within the epoch
  tuner::Setting setting;
  bool is_timed = false;
};

// Follows the registers through one class of calls. The leader's process has one too. One thread at a time.
//
// No plan is offered until every member has written to the leader. So one that gets no seat can keep to the
// default without asking anybody, and so can members whose boards are not the same one. A member writes only
// once the leader is seated: where an earlier job has left letters, it has also left the leader's seat taken.
class Member {
 public:
  explicit Member(Board& board);

  [[nodiscard]] bool is_seated() const { return is_seated_; }
  // Nothing while the board cannot be reached. The call must then wait, since others may have read a plan.
  [[nodiscard]] std::optional<Turn> next_turn();
  // In the order of the calls. Any may be left out.
  void record(const Sample& sample);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] bool has_leaders_plan() const { return letter_.reached > 0 && empty_epochs_ == 0; }

 private:
  void enter(const Register& next);

  Board& board_;
  bool is_seated_;
  bool has_seen_leader_ = false;
  Plan plan_;
  uint32_t timed_before_ = 0;  // calls of the last epoch
  uint64_t call_ = 0;
  int empty_epochs_ = 0;  // in a row
  Letter letter_;
  bool has_news_ = true;
};

}  // namespace lockstep::probes::agreement
