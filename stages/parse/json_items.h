#pragma once

#include <string_view>
#include <vector>

namespace lockstep::parse {

// The items of a whole array, or the keys and values of a whole object in turn. A scalar has none.
std::vector<std::string_view> items_of(std::string_view container);

}  // namespace lockstep::parse
