#pragma once

#include <string>

#include "core/enum_names.h"
#include "core/hash.h"
#include "core/rank_set.h"

namespace lockstep {

enum class Op : uint8_t {
  kOther,
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kBarrier,
  kAllToAll,
  kBroadcast,
  kReduce,
  kGather,
  kScatter,
  kSend,
  kRecv,
  kSendRecv,
};
constexpr auto spellings(Op) {
  return spelled("other", "all_reduce", "all_gather", "reduce_scatter", "barrier", "all_to_all", "broadcast",
                 "reduce", "gather", "scatter", "send", "recv", "send_recv");
}

// No member can finish before every member has started, and all finish at nearly the same time.
constexpr bool synchronizes(Op op) {
  return op == Op::kAllReduce || op == Op::kAllGather || op == Op::kReduceScatter || op == Op::kBarrier;
}

// Every member needs something from every other, though an uneven all-to-all does not end evenly.
constexpr bool involves_all(Op op) { return synchronizes(op) || op == Op::kAllToAll; }

constexpr bool is_point_to_point(Op op) { return op == Op::kSend || op == Op::kRecv || op == Op::kSendRecv; }

// Every member passes a buffer of the same size.
constexpr bool has_uniform_size(Op op) {
  return op == Op::kAllReduce || op == Op::kAllGather || op == Op::kReduceScatter || op == Op::kBroadcast ||
         op == Op::kReduce;
}

// Where a call runs: in a kernel (NCCL and its like), or on a worker thread of the host (Gloo).
enum class Backend : uint8_t { kDevice, kHost, kEither };
constexpr auto spellings(Backend) { return spelled("device", "host", "either"); }

// A process group, as a trace declares it.
struct Group {
  std::string name;
  std::string description;
  RankSet members;  // empty if the trace gives only their number
  int32_t size = 0;
  Backend backend = Backend::kEither;

  // Sibling groups can share a name, and two groups can share their members, so it takes both.
  [[nodiscard]] GroupKey key() const {
    return GroupKey(hash_combine(hash_text(name), hash_text(members.to_string())) | 1);
  }
  void serialize(auto& archive) { archive(name, description, members, size, backend); }
};

}  // namespace lockstep
