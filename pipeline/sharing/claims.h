#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <vector>

#include "core/results.h"

// What a stranger can hold a run to: its status, verdict, size and metrics, and each finding's kind, cause
// and ranks. They have the shape that they have in report.json.
namespace lockstep::pipeline {

using Claims = nlohmann::ordered_json;

Claims claims_of(const RunResult& run);

// A sentence for each claim that does not hold. `claimed` may be any JSON. A metric that only `found` has is
// newer than the claims, and no difference.
std::vector<std::string> broken_claims(const Claims& claimed, const Claims& found);

// Nothing is lost in anonymizing, but sums may be taken in another order.
bool is_same_value(const Claims& claimed, const Claims& found);

// Throws Error unless the `concealed` run gives the built-in metrics and the findings of the `original`.
void require_same_results(const RunResult& original, const RunResult& concealed);

}  // namespace lockstep::pipeline
