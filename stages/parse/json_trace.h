#pragma once

#include <filesystem>
#include <string_view>

#include "stages/parse/reader.h"

namespace lockstep::parse {

constexpr std::string_view kNotJson = "not a trace: no JSON document opens at byte 0";

// For PyTorch's and Chakra's execution traces, in JSON or not.
Rejection execution_trace();

// Reads a Chrome trace with the handler for its producer, which shows only once reading has begun. Throws
// OverLimit.
Reading read_json_trace(const std::filesystem::path& path, PartSinks& sinks, const Classifier& classifier,
                        size_t window_bytes);

}  // namespace lockstep::parse
