#pragma once

#include <fmt/core.h>

#include <span>
#include <string>

#include "core/text.h"

namespace lockstep::cli {

inline void warn(std::span<const std::string> warnings) {
  for (const std::string& warning : warnings) fmt::print(stderr, "Warning: {}\n", printable(warning));
}

void warn_of_open_key(const std::string& key_file);

}  // namespace lockstep::cli
