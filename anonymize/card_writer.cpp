#include "anonymize/card_writer.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "core/card_keys.h"
#include "core/card_values.h"
#include "core/text.h"

namespace lockstep::anonymize {
namespace {

// Other readers of YAML would take version 12.10 for the number 12.1.
bool needs_quotes(const CardField& field) {
  const std::optional<CardKeyMatch> match = match_card_key(field.key);
  const bool is_text = match && info_of(match->key).type != CardType::kMapping
                           ? info_of(match->key).type == CardType::kText
                           : contains(lowercase(field.key), "version");
  return is_text && parse_number(field.value).has_value();
}

// One step of the fields' paths, with all that follow it.
struct Branch {
  std::string step;  // a key, or an index in its brackets
  const CardField* field = nullptr;
  std::vector<Branch> below;

  void add(std::string_view path, const CardField& leaf) {
    if (path.starts_with('.')) path.remove_prefix(1);
    if (path.empty()) {
      field = &leaf;
      return;
    }
    const std::string_view first = path.substr(0, path.find_first_of(".[", 1));
    auto next = std::ranges::find(below, first, &Branch::step);
    if (next == below.end()) next = below.insert(below.end(), Branch{std::string(first)});
    next->add(path.substr(first.size()), leaf);
  }

  // What is below, by index, with null for an item that was empty and so left no field. None if it is no
  // list.
  [[nodiscard]] std::vector<const Branch*> items() const {
    constexpr int64_t kMostEmptyItems = 1024;  // a mere key may look like a huge index
    std::vector<const Branch*> list;
    for (const Branch& item : below) {
      if (!item.step.starts_with('[') || !item.step.ends_with(']')) return {};
      const int64_t index = parse_integer(item.step.substr(1, item.step.size() - 2)).value_or(-1);
      if (index < 0 || index >= std::ssize(below) + kMostEmptyItems) return {};
      list.resize(std::max<size_t>(list.size(), index + 1));
      list[index] = &item;
    }
    return list;
  }
};

void write_mapping(const Branch& branch, YAML::Emitter& yaml);

void write(const Branch* branch, YAML::Emitter& yaml) {
  if (branch == nullptr) {
    yaml << YAML::Null;
  } else if (branch->below.empty()) {
    if (needs_quotes(*branch->field)) yaml << YAML::DoubleQuoted;
    yaml << branch->field->value;
  } else if (const std::vector<const Branch*> items = branch->items(); !items.empty()) {
    yaml << YAML::BeginSeq;
    for (const Branch* item : items) write(item, yaml);
    yaml << YAML::EndSeq;
  } else {
    write_mapping(*branch, yaml);
  }
}

void write_mapping(const Branch& branch, YAML::Emitter& yaml) {
  yaml << YAML::BeginMap;
  for (const Branch& entry : branch.below) write(&entry, yaml << YAML::Key << entry.step << YAML::Value);
  yaml << YAML::EndMap;
}

}  // namespace

std::string render_card(const Card& card) {
  Branch root;
  for (const CardField& field : card.fields) root.add(field.key, field);
  YAML::Emitter yaml;
  write_mapping(root, yaml);
  return std::string(yaml.c_str()) + '\n';
}

}  // namespace lockstep::anonymize
