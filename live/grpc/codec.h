#pragma once

#include "live/grpc/collector.pb.h"
#include "live/report.h"

namespace lockstep::live {

constexpr int kLargestMessage = 4 << 20;
constexpr const char* kTokenKey = "authorization";

inline std::string token_value(const std::string& token) { return "Bearer " + token; }

wire::Batch encode(const Batch& batch);
// Throws Refusal. What it returns may still be unsound.
Batch decode(const wire::Batch& message);

wire::Receipts encode(const std::vector<Receipt>& receipts);
std::vector<Receipt> decode(const wire::Receipts& message);

}  // namespace lockstep::live
