#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <string>

#include "core/ids.h"

namespace lockstep {

// Durations, and instants counted from a stated origin.
using Nanos = std::chrono::nanoseconds;
using namespace std::chrono_literals;

using ByteCount = Id<struct ByteCountTag, int64_t>;
constexpr ByteCount kUnknownSize{-1};

constexpr double as_double(Nanos time) { return static_cast<double>(time.count()); }
constexpr double seconds(Nanos time) { return as_double(time) / 1e9; }
constexpr double ratio(Nanos part, Nanos whole) { return as_double(part) / as_double(whole); }
inline Nanos round_nanos(double nanoseconds) { return Nanos(std::llround(nanoseconds)); }

// Three significant digits in a fitting unit: "21.4 ms", "64 KiB".
std::string format_duration(Nanos time);
std::string format_size(ByteCount size);

}  // namespace lockstep
