#include "live/counters/kernel_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/descriptor.h"
#include "core/text.h"

namespace lockstep::live {

namespace fs = std::filesystem;

std::string read_kernel_file(const fs::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  if (!file.is_open()) return text;
  std::array<char, 4096> buffer;
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(file.number(), buffer.data(), buffer.size()));
    if (size < 0) return {};
    if (size == 0) return text;
    text.append(buffer.data(), size);
  }
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error))
    names.push_back(entry->path().filename());
  std::ranges::sort(names);
  return names;
}

std::string target_of(const fs::path& link) {
  std::array<char, 256> target;
  const ssize_t size = ::readlink(link.c_str(), target.data(), target.size());
  return {target.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

uint64_t leading_number(std::string_view text, int base) {
  text = trim(text);
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

}  // namespace lockstep::live
