#include "core/formats.h"

#include <fmt/format.h>

#include <charconv>

namespace lockstep {

std::string StoredFormat::tag() const { return fmt::format("{}{}", prefix, version); }

int64_t StoredFormat::version_in(std::string_view text) const {
  int64_t found = 0;
  if (text.starts_with(prefix)) std::from_chars(text.begin() + prefix.size(), text.end(), found);
  return found;
}

void StoredFormat::refuse_newer(int64_t found, const std::filesystem::path& file) const {
  if (found <= version) return;
  throw NewerFormat(fmt::format(
      "{}a newer Lockstep wrote it (format {} {}; this one reads up to {}). Use a newer Lockstep.",
      file.empty() ? "" : file.string() + ": ", name, found, version));
}

void StoredFormat::refuse_newer(std::string_view text, const std::filesystem::path& file) const {
  refuse_newer(version_in(text), file);
}

}  // namespace lockstep
