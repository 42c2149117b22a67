#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <stdexcept>

#include "core/error.h"
#include "stages/parse/byte_source.h"

namespace lockstep::pipeline {

// What `parse_text` makes of a small file, plain or compressed. Throws Error, with the file's name before the
// cause.
auto parse_file(const std::filesystem::path& path, size_t most_bytes, const auto& parse_text) {
  try {
    return parse_text(parse::read_text(path, most_bytes));
  } catch (const std::runtime_error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace lockstep::pipeline
