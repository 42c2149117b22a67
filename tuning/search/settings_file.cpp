#include "tuning/search/settings_file.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "stages/card/suggest.h"

namespace lockstep::search {

using enum parse::CardNode::Shape;

SettingsFile::SettingsFile(std::filesystem::path path) : path_(std::move(path)) {
  parse::CardReading reading = parse::read_card(path_);
  if (reading.failure) {
    const bool is_empty = reading.failure->message.starts_with("not a mapping");
    throw UsageError(fmt::format(
        "{}: {}", path_.string(),
        is_empty ? "it holds no keys. Give it a config_space and an optimization_goal." : reading.error));
  }
  for (const parse::CardRemark& repeat : reading.repeats) {
    if (contains(repeat.message, "another value"))
      throw UsageError(fmt::format("{}:{}: {}", path_.string(), repeat.position.line, repeat.message));
  }
  for (const parse::CardNode& node : reading.outline) nodes_[node.path] = node;
  for (CardField& field : reading.card.fields) {
    if (shape(field.key) == kScalar) scalars_[field.key] = std::move(field.value);
  }
}

parse::CardNode::Shape SettingsFile::shape(const std::string& path) const {
  const auto node = nodes_.find(path);
  return node == nodes_.end() ? kEmpty : node->second.shape;
}

bool SettingsFile::has(const std::string& path) const { return shape(path) != kEmpty; }

std::string SettingsFile::text(const std::string& path) const {
  if (!has(path)) fail(path, fmt::format("`{}` has no value. Give it one.", path));
  if (!is_scalar(path))
    fail(path, fmt::format("`{}` has to be one value. Put it in quotes if it holds ': ' or brackets.", path));
  return scalars_.at(path);
}

std::string SettingsFile::text_or(const std::string& path, const std::string& otherwise) const {
  return has(path) ? text(path) : otherwise;
}

double SettingsFile::number(const std::string& path) const {
  const std::optional<double> number = parse_real(text(path));
  if (!number) fail(path, fmt::format("`{}` is `{}`. Write a number, such as 0.5.", path, text(path)));
  return *number;
}

int64_t SettingsFile::integer(const std::string& path, int64_t least, int64_t most) const {
  const std::optional<int64_t> number = parse_integer(text(path));
  if (!number || *number < least || *number > most)
    fail(path,
         fmt::format("`{}` is `{}`. Write a whole number from {} to {}.", path, text(path), least, most));
  return *number;
}

std::vector<std::string> SettingsFile::items(const std::string& path) const {
  if (shape(path) != kList) return has(path) ? std::vector{path} : std::vector<std::string>();
  std::vector<std::string> items;
  for (std::string item; nodes_.contains(item = fmt::format("{}[{}]", path, items.size()));)
    items.push_back(item);
  return items;
}

std::vector<std::string> SettingsFile::keys(const std::string& path) const {
  if (has(path) && shape(path) != kMapping)
    fail(path, fmt::format("`{}` has to be a mapping. Write lines of `key: value` below it.", path));
  const std::string prefix = path.empty() ? "" : path + '.';
  std::vector<std::string> keys;
  for (auto node = nodes_.lower_bound(prefix); node != nodes_.end() && node->first.starts_with(prefix);
       ++node) {
    std::string name = node->first.substr(prefix.size());
    const size_t end = name.find_first_of(".[");
    if (end == std::string::npos || !nodes_.contains(prefix + name.substr(0, end)))
      keys.push_back(std::move(name));
  }
  return keys;
}

std::vector<std::string> SettingsFile::strangers(const std::string& path,
                                                 std::initializer_list<std::string_view> known) const {
  std::vector<std::string> warnings;
  for (const std::string& key : keys(path)) {
    if (is_one_of(key, known)) continue;
    warnings.push_back(fmt::format("{}: `{}` is not known, and has no effect.{}",
                                   place(path.empty() ? key : fmt::format("{}.{}", path, key)), key,
                                   suggestion(key, known)));
  }
  return warnings;
}

std::string SettingsFile::place(std::string path) const {
  while (!nodes_.contains(path)) {
    const size_t end = path.find_last_of(".[");
    if (end == std::string::npos) return path_.string();
    path.resize(end);
  }
  return fmt::format("{}:{}", path_.string(), nodes_.at(path).key.line);
}

void SettingsFile::fail(const std::string& path, std::string_view message) const {
  throw UsageError(fmt::format("{}: {}", place(path), message));
}

std::string suggestion(std::string_view word, const std::vector<std::string_view>& known) {
  const std::optional<size_t> nearest = card::nearest_spelling(word, known);
  return nearest ? fmt::format(" Did you mean `{}`?", known[*nearest]) : "";
}

std::optional<double> parse_real(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

}  // namespace lockstep::search
