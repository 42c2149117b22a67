#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "core/text.h"

// Text as one word of a POSIX shell's command.
namespace lockstep {

inline std::string single_quoted(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + '\'';
}

// For people to read, and so without quotes where it needs none.
inline std::string quoted_if_needed(std::string_view text) {
  const auto is_plain = [](char c) { return is_alphanumeric(c) || contains("/._-+", {&c, 1}); };
  return !text.empty() && std::ranges::all_of(text, is_plain) ? std::string(text) : single_quoted(text);
}

}  // namespace lockstep
