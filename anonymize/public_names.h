#pragma once

#include <string_view>

#include "core/trace.h"

// The allow-list of policy `public`. Template arguments make a list of whole names hopeless, and a list of
// prefixes would pass whatever follows one. So a name needs both a public library's opening and only words
// that are in public_words.txt.
namespace lockstep::anonymize {

// Whether it has only listed words, short numbers and the punctuation of code.
bool is_public_text(std::string_view text);

// How much of an event's name may be kept: all of it, that before its arguments, or nothing.
std::string_view public_part(EventKind kind, std::string_view name);

std::string_view public_words_file();

}  // namespace lockstep::anonymize
