#pragma once

#include "live/counters/sample.h"
#include "live/grpc/sample.pb.h"

namespace lockstep::live {

void encode(const Sample& sample, wire::Sample& message);
// Throws Refusal. What it returns may still be unsound.
Sample decode(const wire::Sample& message);

}  // namespace lockstep::live
