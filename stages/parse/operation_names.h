#pragma once

#include <string_view>
#include <vector>

#include "core/communication.h"

namespace lockstep::parse {

// Which workers take part in an operation of a timeline.
enum class Reach : uint8_t {
  kAlone,
  kTensor,     // those that share a stage of one replica
  kData,       // the replicas of a worker
  kEmbedding,  // the two ends of a pipeline
  kEveryone,
  kForward,   // a message to the next stage
  kBackward,  // a message to the stage before
};

constexpr bool is_message(Reach reach) { return reach == Reach::kForward || reach == Reach::kBackward; }

struct OperationMeaning {
  Reach reach = Reach::kAlone;
  Op op = Op::kOther;
  // It is the first after the backward passes. The loss is reduced just before it, in calls that are not
  // recorded.
  bool follows_loss = false;
};

// One for each call that the operation makes: "forward-send-backward-recv" makes two. A name that is not
// known is the worker's own work.
std::vector<OperationMeaning> meanings_of_operation(std::string_view name);

}  // namespace lockstep::parse
