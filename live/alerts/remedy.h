#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "core/units.h"

namespace lockstep::live {

// Runs the user's command in a shell, with `input` on its stdin and its output on our stderr. Kills it, and
// what it has started, after `limit` or at a request to stop. Returns why it failed, or else nothing.
std::string run_remedy(const std::string& command, std::string_view input, Nanos limit,
                       const std::stop_token& stop);

}  // namespace lockstep::live
