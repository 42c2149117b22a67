#include "core/card.h"

#include "core/text.h"

namespace lockstep {

std::optional<std::string> Card::text(std::string_view key) const {
  const std::string wanted = lowercase(key);
  for (const CardField& field : fields) {
    if (field.key.size() == wanted.size() && lowercase(field.key) == wanted) return field.value;
  }
  return std::nullopt;
}

std::vector<CardField> Card::below(std::string_view key) const {
  const std::string parent = lowercase(key);
  std::vector<CardField> children;
  for (const CardField& field : fields) {
    if (field.key.size() <= parent.size() || !lowercase(field.key).starts_with(parent)) continue;
    const char next = field.key[parent.size()];
    if (next == '.') children.push_back({field.key.substr(parent.size() + 1), field.value});
    if (next == '[') children.push_back({field.key.substr(parent.size()), field.value});
  }
  return children;
}

}  // namespace lockstep
