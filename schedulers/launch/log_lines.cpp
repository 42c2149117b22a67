#include "schedulers/launch/log_lines.h"

#include <fstream>
#include <vector>

#include "core/text.h"

namespace lockstep::schedulers {

void for_each_log_line(const std::filesystem::path& path,
                       const std::function<void(std::string_view line, int64_t end)>& take) {
  constexpr size_t kLongestLine = 8192;
  constexpr size_t kOverlap = 256;
  std::ifstream file(path, std::ios::binary);
  std::vector<char> block(size_t{1} << 16);
  std::string line;
  int64_t offset = 0;
  bool is_in_escape = false;
  const auto give = [&](size_t kept) {
    if (const std::string_view text = trim(line); !text.empty()) take(text, offset);
    line.erase(0, line.size() - kept);
  };

  while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
    for (const char c : std::string_view(block.data(), file.gcount())) {
      ++offset;
      if (c == '\n' || c == '\r' || c == '\0') {
        is_in_escape = false;
        give(0);
      } else if (is_in_escape || c == '\x1b') {
        is_in_escape = !is_letter(c);
      } else {
        line += c;
        if (line.size() == kLongestLine) give(kOverlap);
      }
    }
  }
  give(0);
}

}  // namespace lockstep::schedulers
