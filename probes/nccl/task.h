#pragma once

#include "probes/nccl/interface.h"

namespace lockstep::probes::nccl {

// A collective, send or receive that NCCL has queued.
struct Task {
  int32_t op;
  int64_t bytes;
  int32_t type;
  int32_t peer;
  int channels;  // how many are sure to report it; with none, its end will never be known
};

Task task_of(const CollectiveEvent& event, int group_size);
Task task_of(const MessageEvent& event, int place);

}  // namespace lockstep::probes::nccl
