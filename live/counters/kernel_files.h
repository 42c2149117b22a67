#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "live/counters/sample.h"

// Reading /proc and /sys, where a file that is missing or forbidden is the usual case and no error.
namespace lockstep::live {

// Empty if the file cannot be read.
std::string read_kernel_file(const std::filesystem::path& path);
// Sorted.
std::vector<std::string> names_in(const std::filesystem::path& folder);
// Empty if it is no link.
std::string target_of(const std::filesystem::path& link);

// A figure times its unit, within the bounds of a sound sample.
constexpr int64_t bounded(uint64_t figure, int64_t unit = 1) {
  return figure > static_cast<uint64_t>(kLargestCount / unit) ? kLargestCount
                                                              : static_cast<int64_t>(figure) * unit;
}
// The number that `text` starts with, after any blanks; 0 if there is none.
uint64_t leading_number(std::string_view text, int base = 10);
inline int64_t leading_count(std::string_view text, int64_t unit = 1) {
  return bounded(leading_number(text), unit);
}

}  // namespace lockstep::live
