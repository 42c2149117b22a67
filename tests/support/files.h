#pragma once

#include <string>

#include "core/file.h"

namespace lockstep {

inline std::string read_file(const std::filesystem::path& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  bytes.resize(File::open(path).read(bytes));
  return bytes;
}

}  // namespace lockstep
