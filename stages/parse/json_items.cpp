#include "stages/parse/json_items.h"

#include <algorithm>

#include "core/text.h"
#include "stages/parse/json_text.h"

namespace lockstep::parse {

std::vector<std::string_view> items_of(std::string_view container) {
  std::vector<std::string_view> items;
  if (!starts_with_any(container, {"[", "{"})) return items;
  for (container.remove_prefix(1);;) {
    container.remove_prefix(std::min(container.size(), container.find_first_not_of(" \t\r\n,:")));
    const std::string_view item = starts_with_any(container, {"]", "}"}) ? "" : first_value(container);
    if (item.empty()) return items;
    items.push_back(item);
    container.remove_prefix(item.size());
  }
}

}  // namespace lockstep::parse
