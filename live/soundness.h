#pragma once

#include <optional>
#include <string_view>

#include "live/report.h"

namespace lockstep::live {

// The most calls that a rank may claim to have made.
constexpr int64_t kMostRows = int64_t{1} << 50;

// What keeps a report from being fit for a Sink, if anything.
std::optional<std::string_view> find_flaw(const Report& report);

}  // namespace lockstep::live
