#include "live/libraries.h"

#include <fmt/core.h>

#include "core/error.h"

namespace lockstep::live {

std::filesystem::path library_folder() {
  const std::filesystem::path own = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  for (const std::filesystem::path& base : {own, own.parent_path()}) {
    if (is_directory(base / "lib/lockstep")) return base / "lib/lockstep";
  }
  throw Error(fmt::format("there is no lib/lockstep in or beside {}. Copy it there from the build's folder.",
                          own.string()));
}

}  // namespace lockstep::live
