#pragma once

#include <string>

// JSON values as text. Names come from users in any encoding, so bytes that are no UTF-8 become U+FFFD where
// dump() would throw. These are templates so that core need not include the library.
namespace lockstep {

// Without a line feed.
template <class Json>
std::string json_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Indented, as a whole file.
template <class Json>
std::string json_document(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace lockstep
