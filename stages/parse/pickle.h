#pragma once

#include <string_view>

#include "stages/parse/document.h"

// A pickle is a program for a small stack machine, and some of its opcodes import modules and call them. This
// machine has only the opcodes that build plain data, so no file can make it run anything.
namespace lockstep::parse {

// The pickle holds something other than plain data.
class RefusedOpcode : public DocumentError {
 public:
  using DocumentError::DocumentError;
};

bool opens_like_pickle(std::string_view bytes);

// The document refers to `bytes`. Tuples and sets become lists, and byte strings text. Throws DocumentError.
Document parse_pickle(std::string_view bytes);

}  // namespace lockstep::parse
