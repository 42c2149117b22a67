#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace lockstep::schedulers {

// Gives each line that is not blank, trimmed and without colours, and the offset of its end. A progress bar's
// carriage return ends a line too, and a very long line comes in overlapping pieces. A missing file has no
// lines.
void for_each_log_line(const std::filesystem::path& path,
                       const std::function<void(std::string_view line, int64_t end)>& take);

}  // namespace lockstep::schedulers
