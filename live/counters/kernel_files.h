#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "live/counters/sample.h"

// Reading /proc and /sys, where a file that is missing or forbidden is the usual case and no error.
namespace lockstep::live {

// Closes a file descriptor. May hold none.
class OwnedDescriptor {
 public:
  explicit OwnedDescriptor(int number = -1) : number_(number) {}
  OwnedDescriptor(OwnedDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  OwnedDescriptor& operator=(OwnedDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~OwnedDescriptor() {
    if (is_open()) ::close(number_);
  }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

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
