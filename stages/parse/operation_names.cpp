#include "stages/parse/operation_names.h"

#include <array>
#include <utility>

#include "core/text.h"

namespace lockstep::parse {
namespace {

constexpr auto kCollectives = std::to_array<std::pair<std::string_view, OperationMeaning>>({
    {"params-all-gather", {Reach::kData, Op::kAllGather}},
    {"params-all-gather-nonoverlapping", {Reach::kData, Op::kAllGather}},
    {"grads-reduce-scatter", {Reach::kData, Op::kReduceScatter}},
    {"grads-reduce-scatter-nonoverlapping", {Reach::kData, Op::kReduceScatter}},
    {"separate-grads-all-reduce", {Reach::kData, Op::kAllReduce}},
    {"embedding-grads-all-reduce", {Reach::kEmbedding, Op::kAllReduce}},
    {"optimizer-clip-main-grad", {Reach::kEveryone, Op::kAllReduce}},  // for the norm of all gradients
    {"layernorm-grads-all-reduce", {.reach = Reach::kTensor, .op = Op::kAllReduce, .follows_loss = true}},
    {"tp-allreduce", {Reach::kTensor, Op::kAllReduce}},
    {"tp-allgather", {Reach::kTensor, Op::kAllGather}},
    {"tp-reducescatter", {Reach::kTensor, Op::kReduceScatter}},
});

// None unless the whole name is made of pairs such as "forward-send".
std::vector<OperationMeaning> messages_in(std::string_view name) {
  constexpr size_t kMostWords = 8;
  const std::vector<std::string_view> words = split(name, "-");
  if (words.size() % 2 != 0 || words.size() > kMostWords) return {};
  std::vector<OperationMeaning> messages;
  for (size_t i = 0; i < words.size(); i += 2) {
    if (!is_one_of(words[i], {"forward", "backward"}) || !is_one_of(words[i + 1], {"send", "recv"}))
      return {};
    messages.push_back({.reach = words[i] == "forward" ? Reach::kForward : Reach::kBackward,
                        .op = words[i + 1] == "send" ? Op::kSend : Op::kRecv});
  }
  return messages;
}

}  // namespace

std::vector<OperationMeaning> meanings_of_operation(std::string_view name) {
  for (const auto& [known, meaning] : kCollectives) {
    if (name == known) return {meaning};
  }
  std::vector<OperationMeaning> messages = messages_in(name);
  if (messages.empty()) messages.emplace_back();
  return messages;
}

}  // namespace lockstep::parse
