#include "core/installation.h"

#include <fmt/core.h>

#include "core/error.h"

namespace lockstep {
namespace {

std::filesystem::path find_near_program(std::string_view folder) {
  const std::filesystem::path own = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  for (const std::filesystem::path& base : {own, own.parent_path()}) {
    if (is_directory(base / folder)) return base / folder;
  }
  throw Error(fmt::format("there is no {} in or beside {}. Install all of Lockstep, with `cmake --install`.",
                          folder, own.string()));
}

}  // namespace

std::filesystem::path library_folder() { return find_near_program("lib/lockstep"); }
std::filesystem::path data_folder() { return find_near_program("share/lockstep"); }

}  // namespace lockstep
