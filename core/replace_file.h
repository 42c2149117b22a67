#pragma once

#include <filesystem>
#include <string_view>

namespace lockstep {

// Whenever the process dies, `path` has its old bytes or the new ones. A link there is replaced, not
// followed. For one writer of a path at a time. Throws std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace lockstep
