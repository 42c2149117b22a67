#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "stages/parse/reader.h"

namespace lockstep::parse {

// For the formats that only their profiler reads: the command that converts the file. `head` opens it.
std::optional<Rejection> reject_unconverted(const std::filesystem::path& path, std::string_view head);

// Whose own format the file has, if that is why it was rejected.
std::optional<Profiler> awaited_converter(const Rejection& rejection);

}  // namespace lockstep::parse
