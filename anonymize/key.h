#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep::anonymize {

// The secret behind pseudonyms, the shift of time and sealed data. Nothing returns its bytes, and no message
// quotes them. Any thread may use it.
//
// Every use names its `purpose`, so that equal text gives unrelated results for different ones.
class Key {
 public:
  // Writes a new key that only its owner can read. Throws Error rather than replace a file.
  static void generate(const std::filesystem::path& file);
  // Throws Error.
  explicit Key(const std::filesystem::path& file);
  Key(const Key&) = delete;
  Key& operator=(const Key&) = delete;
  ~Key();

  // The first of the 64 hex digits of HMAC-SHA-256.
  [[nodiscard]] std::string tag(std::string_view purpose, std::string_view text, size_t digits) const;
  [[nodiscard]] uint64_t number(std::string_view purpose, std::string_view text) const;

  // Authenticated encryption. Equal input gives equal output, so that a run that is shared twice is the same.
  [[nodiscard]] std::string seal(std::string_view purpose, std::string plain) const;
  // Nothing if it is damaged, or was sealed with another key or purpose.
  [[nodiscard]] std::optional<std::string> unseal(std::string_view purpose, std::string_view sealed) const;

 private:
  using Bytes = std::array<unsigned char, 32>;

  [[nodiscard]] Bytes derive(std::string_view purpose, std::string_view text) const;

  Bytes secret_{};
};

// Whether users other than the file's owner may read it.
bool is_open_to_others(const std::filesystem::path& file);

}  // namespace lockstep::anonymize
