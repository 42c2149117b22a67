#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// For manifests, where somebody may try to forge a match. Both give what `sha256sum` prints.
namespace lockstep::anonymize {

std::string sha256_of_text(std::string_view text);
// Throws std::system_error.
std::string sha256_of_file(const std::filesystem::path& path);

}  // namespace lockstep::anonymize
