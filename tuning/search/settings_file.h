#pragma once

#include <filesystem>
#include <initializer_list>
#include <map>

#include "stages/parse/card_reader.h"

namespace lockstep::search {

// A YAML file that people write, read with a card's tolerance. Values are named by their paths, as in
// "config_space[0].key". Whatever is wrong throws UsageError with the file and line.
class SettingsFile {
 public:
  explicit SettingsFile(std::filesystem::path path);

  // A key without a value counts as absent.
  [[nodiscard]] bool has(const std::string& path) const;
  [[nodiscard]] bool is_scalar(const std::string& path) const { return scalars_.contains(path); }

  [[nodiscard]] std::string text(const std::string& path) const;
  [[nodiscard]] std::string text_or(const std::string& path, const std::string& otherwise) const;
  [[nodiscard]] double number(const std::string& path) const;
  [[nodiscard]] int64_t integer(const std::string& path, int64_t least, int64_t most) const;

  // The paths of a list's items. One value or mapping counts as a list of one.
  [[nodiscard]] std::vector<std::string> items(const std::string& path) const;
  // The names in a mapping; "" is the file's own.
  [[nodiscard]] std::vector<std::string> keys(const std::string& path) const;

  // A warning for each other key of that mapping.
  [[nodiscard]] std::vector<std::string> strangers(const std::string& path,
                                                   std::initializer_list<std::string_view> known) const;

  [[noreturn]] void fail(const std::string& path, std::string_view message) const;

 private:
  [[nodiscard]] parse::CardNode::Shape shape(const std::string& path) const;
  // "FILE:LINE", of the nearest thing above it if it is absent.
  [[nodiscard]] std::string place(std::string path) const;

  std::filesystem::path path_;
  std::map<std::string, parse::CardNode> nodes_;
  std::map<std::string, std::string> scalars_;
};

// " Did you mean `X`?", or nothing.
std::string suggestion(std::string_view word, const std::vector<std::string_view>& known);

// A finite decimal number, and nothing else.
std::optional<double> parse_real(std::string_view text);

}  // namespace lockstep::search
