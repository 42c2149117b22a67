#include "stages/parse/card_reader.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include "core/error.h"
#include "core/text.h"
#include "stages/parse/byte_source.h"

namespace lockstep::parse {
namespace {

constexpr int kMaxDepth = 32;

bool is_card_section(std::string_view key) {
  return is_one_of(lowercase(key), {"workload", "model-executor", "metric_source"});
}

// By its lines, so that it works on text that does not parse.
bool mentions_card_section(std::string_view text) {
  return std::ranges::any_of(split(text, "\r\n"), [](std::string_view line) {
    return is_card_section(line.substr(0, line.find(':')));
  });
}

class Flattener {
 public:
  Card flatten(const YAML::Node& root) && {
    visit(root, "", 0);
    return std::move(card_);
  }

 private:
  void visit(const YAML::Node& node, const std::string& key, int depth) {
    bytes_ += key.size() + (node.IsScalar() ? node.Scalar().size() : 0);
    if (++nodes_ > kMaxCardNodes || bytes_ > 8 * kMaxCardBytes || depth > kMaxDepth) {
      throw Error("too large or too deep once its aliases are expanded. Remove the aliases.");
    }
    if (node.IsScalar()) {
      card_.fields.push_back({valid_utf8(key), valid_utf8(trim(node.Scalar()))});
    } else if (node.IsSequence()) {
      size_t index = 0;
      for (const YAML::Node& item : node) visit(item, fmt::format("{}[{}]", key, index++), depth + 1);
    } else if (node.IsMap()) {
      visit_map(node, key, depth);
    }
  }

  // Merged keys (`<<: *defaults`) come last, so that a lookup finds the mapping's own first.
  void visit_map(const YAML::Node& map, const std::string& key, int depth) {
    for (const auto& entry : map) {
      const std::string& name = entry.first.Scalar();
      if (name != "<<") visit(entry.second, key.empty() ? name : fmt::format("{}.{}", key, name), depth + 1);
    }
    if (const YAML::Node merged = map["<<"]) visit(merged, key, depth + 1);
  }

  Card card_;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

CardReading read_card(const std::filesystem::path& path) {
  CardReading reading;
  try {
    std::string text = read_text(path, kMaxCardBytes);
    // YAML allows a bare CR as a line break, and yaml-cpp does not.
    if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
    reading.looks_like_card = mentions_card_section(text);
    const YAML::Node root = YAML::Load(text);
    if (!root.IsMap())
      throw Error("line 1: not a mapping of keys to values. Fill the card in, or remove it.");
    for (const auto& entry : root) reading.looks_like_card |= is_card_section(entry.first.Scalar());
    reading.card = Flattener().flatten(root);
  } catch (const YAML::Exception& error) {
    reading.error = fmt::format(
        "invalid YAML at line {}, column {}: {}. Check the indentation there and on the line before (plain "
        "spaces, no tabs), and quote any value that holds ': '.",
        error.mark.line + 1, error.mark.column + 1, valid_utf8(error.msg));
  } catch (const Error& error) {
    reading.error = error.what();
  }
  return reading;
}

}  // namespace lockstep::parse
