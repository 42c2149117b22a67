#include "anonymize/card_writer.h"

#include <yaml-cpp/yaml.h>

#include "core/text.h"

namespace lockstep::anonymize {
namespace {

// One step of a path: a key, or an index in its brackets.
struct Branch {
  std::string step;
  std::string value;
  std::vector<Branch> below;

  void add(std::string_view path, const std::string& text) {
    if (path.starts_with('.')) path.remove_prefix(1);
    if (path.empty()) {
      value = text;
      return;
    }
    const std::string_view first = path.substr(0, path.find_first_of(".[", 1));
    auto next = std::ranges::find(below, first, &Branch::step);
    if (next == below.end()) next = below.insert(below.end(), Branch{std::string(first)});
    next->add(path.substr(first.size()), text);
  }

  void write(YAML::Emitter& yaml) const {
    if (below.empty()) {
      yaml << value;
      return;
    }
    const bool is_list =
        std::ranges::all_of(below, [](const Branch& item) { return item.step.starts_with('['); });
    yaml << (is_list ? YAML::BeginSeq : YAML::BeginMap);
    for (const Branch& item : below) {
      if (!is_list) yaml << YAML::Key << item.step << YAML::Value;
      item.write(yaml);
    }
    yaml << (is_list ? YAML::EndSeq : YAML::EndMap);
  }
};

}  // namespace

std::string render_card(const Card& card) {
  Branch root;
  for (const CardField& field : card.fields) root.add(field.key, field.value);
  YAML::Emitter yaml;
  root.write(yaml);
  return std::string(yaml.c_str()) + '\n';
}

}  // namespace lockstep::anonymize
