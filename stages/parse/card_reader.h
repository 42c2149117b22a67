#pragma once

#include <filesystem>
#include <string>

#include "core/card.h"

namespace lockstep::parse {

constexpr size_t kMaxCardBytes = size_t{4} << 20;
// Counted after aliases are expanded.
constexpr size_t kMaxCardNodes = 200'000;

struct CardReading {
  Card card;
  bool looks_like_card = false;  // by its top-level keys; other YAML files lie beside traces too
  std::string error;             // where, why and the remedy; empty if the card was read
};

[[nodiscard]] CardReading read_card(const std::filesystem::path& path);

}  // namespace lockstep::parse
