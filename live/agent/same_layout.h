#pragma once

#include <cstddef>

#include "core/probed.h"
#include "probes/probe.h"
#include "probes/ring/layout.h"

// The probes may not depend on core/, so each side has its own names. The agent copies a call bit for bit.
namespace lockstep::live {

static_assert(sizeof(probes::Call) == sizeof(ProbedCall) && probes::kGroupRows == kMostProbedGroups);
static_assert(offsetof(probes::Call, position) == offsetof(ProbedCall, position) &&
              offsetof(probes::Call, sequence) == offsetof(ProbedCall, sequence) &&
              offsetof(probes::Call, start_ns) == offsetof(ProbedCall, start) &&
              offsetof(probes::Call, awaited_ns) == offsetof(ProbedCall, awaited) &&
              offsetof(probes::Call, end_ns) == offsetof(ProbedCall, end) &&
              offsetof(probes::Call, bytes) == offsetof(ProbedCall, size) &&
              offsetof(probes::Call, step) == offsetof(ProbedCall, step) &&
              offsetof(probes::Call, peer) == offsetof(ProbedCall, peer) &&
              offsetof(probes::Call, group) == offsetof(ProbedCall, group) &&
              offsetof(probes::Call, op) == offsetof(ProbedCall, op) &&
              offsetof(probes::Call, type) == offsetof(ProbedCall, type) &&
              offsetof(probes::Call, flags) == offsetof(ProbedCall, flags));

static_assert(probes::Call::kUneven == ProbedCall::kUneven && probes::Call::kQueued == ProbedCall::kQueued &&
              probes::Call::kAfterGap == ProbedCall::kAfterGap);

template <class Ours>
constexpr bool agree(std::initializer_list<std::pair<Ours, int>> names) {
  for (const auto& [ours, theirs] : names) {
    if (static_cast<int>(ours) != theirs) return false;
  }
  return true;
}

static_assert(agree<Op>({{Op::kOther, kLockstepOther},
                         {Op::kAllReduce, kLockstepAllReduce},
                         {Op::kAllGather, kLockstepAllGather},
                         {Op::kReduceScatter, kLockstepReduceScatter},
                         {Op::kBarrier, kLockstepBarrier},
                         {Op::kAllToAll, kLockstepAllToAll},
                         {Op::kBroadcast, kLockstepBroadcast},
                         {Op::kReduce, kLockstepReduce},
                         {Op::kGather, kLockstepGather},
                         {Op::kScatter, kLockstepScatter},
                         {Op::kSend, kLockstepSend},
                         {Op::kRecv, kLockstepRecv}}));

static_assert(agree<ElementType>({{ElementType::kUnknown, kLockstepUnknownType},
                                  {ElementType::kInt8, kLockstepInt8},
                                  {ElementType::kUint8, kLockstepUint8},
                                  {ElementType::kInt16, kLockstepInt16},
                                  {ElementType::kUint16, kLockstepUint16},
                                  {ElementType::kInt32, kLockstepInt32},
                                  {ElementType::kUint32, kLockstepUint32},
                                  {ElementType::kInt64, kLockstepInt64},
                                  {ElementType::kUint64, kLockstepUint64},
                                  {ElementType::kFloat8, kLockstepFloat8},
                                  {ElementType::kFloat16, kLockstepFloat16},
                                  {ElementType::kBfloat16, kLockstepBfloat16},
                                  {ElementType::kFloat32, kLockstepFloat32},
                                  {ElementType::kFloat64, kLockstepFloat64}}));

static_assert(agree<Library>({{Library::kMpi, kLockstepMpi},
                              {Library::kNccl, kLockstepNccl},
                              {Library::kTorchOnHost, kLockstepTorchOnHost},
                              {Library::kTorchOnDevice, kLockstepTorchOnDevice}}));

}  // namespace lockstep::live
