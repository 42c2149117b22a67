#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace lockstep {

// An enum that is stored or shown has a `spellings(E)` overload beside it, listing its values in order.
// Files hold the spelling, never the number, so values may be added anywhere.
template <class E>
concept SpelledEnum = requires(E value) { spellings(value); };

consteval auto spelled(auto... words) { return std::array{std::string_view(words)...}; }

template <SpelledEnum E>
constexpr std::string_view name_of(E value) {
  return spellings(value)[static_cast<size_t>(value)];
}

template <SpelledEnum E>
constexpr std::optional<E> from_name(std::string_view name) {
  const auto names = spellings(E{});
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<E>(found - names.begin());
}

}  // namespace lockstep
