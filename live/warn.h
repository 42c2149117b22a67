#pragma once

#include <cstdio>
#include <string>

#include "core/text.h"

// Lines on stderr, which may be a job's too. Unlike fmt::print, these do not throw if it is closed.
namespace lockstep::live {

inline void inform(std::string_view message) {
  std::fputs(("lockstep: " + printable(message) + '\n').c_str(), stderr);
}

inline void warn(const std::string& message) { inform("warning: " + message); }

}  // namespace lockstep::live
