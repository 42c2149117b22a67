#pragma once

#include <string>
#include <string_view>

#include "anonymize/ledger.h"

namespace lockstep::anonymize {

// Whether it is a communication library's, and has a number or public words for its value.
bool is_public_setting(std::string_view name, std::string_view value);

// A launch script is free text, so only such settings are taken from it, and the options that give a size.
std::string public_script(std::string_view script, Ledger& ledger);

}  // namespace lockstep::anonymize
