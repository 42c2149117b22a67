#pragma once

#include <optional>
#include <string_view>

namespace lockstep::anonymize {

struct Sighting {
  std::string_view what;  // "an e-mail address"
  std::string_view text;
};

// Whether the word that begins at `at` opens a token, a private key, a login, an address or a home's path.
std::optional<Sighting> secret_at(std::string_view text, size_t at, size_t word_length);

}  // namespace lockstep::anonymize
