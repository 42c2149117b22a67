#pragma once

#include <span>
#include <string>
#include <string_view>

namespace lockstep::pipeline {

// What --run chooses: the position of `name` among those of `all` runs at `path`, or without a name, that of
// the only run. Throws UsageError, listing them.
size_t position_of_run(std::span<const std::string> all, std::string_view path, std::string_view name);

}  // namespace lockstep::pipeline
