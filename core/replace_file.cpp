#include "core/replace_file.h"

#include <system_error>

#include "core/file.h"

namespace lockstep {

namespace fs = std::filesystem;

void replace_file(const fs::path& path, std::string_view bytes) {
  // Hidden, so that one which a kill leaves behind is never taken for input.
  const fs::path draft = path.parent_path() / ('.' + path.filename().string() + ".draft");
  fs::remove(draft);
  try {
    write_file(draft, bytes);
    fs::rename(draft, path);
  } catch (const std::system_error&) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace lockstep
