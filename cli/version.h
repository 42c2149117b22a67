#pragma once

#include <string>

namespace lockstep::cli {

// A line for each format that users keep, such as "results.h5 1\n". This program reads each up to that
// version.
std::string stored_formats();

}  // namespace lockstep::cli
