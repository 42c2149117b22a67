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

}  // namespace lockstep
