#include "anonymize/rules.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <sstream>
#include <utility>

#include "core/algorithms.h"
#include "core/card_values.h"
#include "core/error.h"
#include "core/file.h"
#include "core/text.h"

namespace lockstep::anonymize {
namespace {

constexpr size_t kMaxRulesBytes = size_t{1} << 20;

[[noreturn]] void refuse(const YAML::Node& node, const std::string& message) {
  throw YAML::Exception(node.Mark(), message);
}

// At a stray comma, yaml-cpp reads one empty document after another without moving on.
class ProgressCheck final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(position_, mark.pos) == mark.pos) throw YAML::Exception(mark, "expected a key here");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
  }
  void OnMapEnd() override {}

 private:
  int position_ = -1;
};

std::vector<YAML::Node> documents_in(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (ProgressCheck check; parser.HandleNextDocument(check);) continue;
  return YAML::LoadAll(text);
}

// A misspelt key must not pass, since it may have been meant to drop something.
void for_each_key(const YAML::Node& node, std::initializer_list<std::string_view> known, auto read) {
  if (node.IsNull()) return;
  if (!node.IsMap()) refuse(node, fmt::format("expected keys here: {}", fmt::join(std::span(known), ", ")));
  for (const auto& entry : node) {
    const std::string& key = entry.first.Scalar();
    if (!is_one_of(key, known))
      refuse(entry.first, fmt::format("'{}' is none of {}", key, fmt::join(std::span(known), ", ")));
    read(key, entry.second);
  }
}

std::string text_of(const YAML::Node& node) {
  if (!node.IsScalar()) refuse(node, "expected text here");
  return valid_utf8(node.Scalar());
}

bool flag_of(const YAML::Node& node) {
  const std::optional<bool> flag = parse_flag(text_of(node));
  if (!flag) refuse(node, "expected true or false here");
  return *flag;
}

void add_patterns(const YAML::Node& node, std::vector<std::string>& patterns) {
  if (node.IsSequence()) {
    for (const YAML::Node& item : node) patterns.push_back(text_of(item));
  } else if (!node.IsNull()) {
    patterns.push_back(text_of(node));
  }
  sort_unique(patterns);
}

// Unknown keys go anyway, so a pattern that fits no other is a slip.
void require_known_keys(const YAML::Node& node, const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    const auto fits = [&](const CardKeyInfo& info) {
      return Rules::Selection{.card = {pattern}}.has_card_key(std::string(info.path));
    };
    if (std::ranges::none_of(card_keys(), fits) && !contains(lowercase(pattern), "env."))
      refuse(node, fmt::format("'{}' fits no key of a card; `lockstep card init` lists them", pattern));
  }
}

void read_section(const std::string& section, const YAML::Node& node, Rules& rules) {
  if (section == "drop") {
    for_each_key(node, {"names", "card"}, [&](const std::string& key, const YAML::Node& value) {
      add_patterns(value, key == "names" ? rules.drop.names : rules.drop.card);
      require_known_keys(value, rules.drop.card);
    });
  } else if (section == "keep") {
    for_each_key(node, {"names", "card", "hosts", "run_names"},
                 [&](const std::string& key, const YAML::Node& value) {
                   if (key == "names" || key == "card") {
                     add_patterns(value, key == "names" ? rules.keep.names : rules.keep.card);
                   } else {
                     (key == "hosts" ? rules.keeps_hosts : rules.keeps_run_names) = flag_of(value);
                   }
                 });
  } else if (node.IsScalar()) {
    rules.keeps_credit = flag_of(node);
  } else {
    for_each_key(node, {"contributor", "contact"}, [&](const std::string& key, const YAML::Node& value) {
      rules.credit.push_back({key, text_of(value)});
    });
  }
}

// Brackets are common in names, so a pattern also stands for its own text.
bool matches(const std::string& pattern, const std::string& text, int flags = 0) {
  return pattern == text || fnmatch(pattern.c_str(), text.c_str(), flags) == 0;
}

}  // namespace

bool Rules::Selection::has_name(const std::string& name) const {
  return std::ranges::any_of(names, [&](const std::string& pattern) { return matches(pattern, name); });
}

bool Rules::Selection::has_card_key(const std::string& key) const {
  return std::ranges::any_of(card, [&](const std::string& pattern) {
    return std::ranges::any_of(
        std::array{pattern, pattern + "[.[]*", "*." + pattern, "*." + pattern + "[.[]*"},
        [&](const std::string& form) { return matches(form, key, FNM_CASEFOLD); });
  });
}

std::string Rules::canonical() const {
  std::string text = fmt::format("{:d}{:d}{:d}", keeps_hosts, keeps_run_names, keeps_credit);
  const auto credits = project(credit, [](const CardField& field) { return field.key + '=' + field.value; });
  for (const auto* list : {&keep.names, &keep.card, &drop.names, &drop.card, &credits}) {
    text += '\n';
    for (const std::string& item : *list) text += fmt::format("{}:{}", item.size(), item);
  }
  return text;
}

Rules read_rules(const std::filesystem::path& file) try {
  Rules rules;
  if (file.empty()) return rules;
  std::string text(kMaxRulesBytes + 1, '\0');
  text.resize(File::open(file).read(text));
  if (text.size() > kMaxRulesBytes)
    throw Error(fmt::format("{} is over the limit of 1 MiB. Use patterns in place of lists.", file.string()));
  for (const YAML::Node& document : documents_in(text)) {
    for_each_key(
        document, {"keep", "drop", "credit"},
        [&](const std::string& section, const YAML::Node& node) { read_section(section, node, rules); });
  }
  return rules;
} catch (const YAML::Exception& error) {
  throw Error(fmt::format("{}:{}: {}. Mend that line; docs/sharing.md has an example.", file.string(),
                          error.mark.line + 1, error.msg));
} catch (const std::system_error& error) {
  throw Error(fmt::format("--policy {}: {}. Check the path.", file.string(), error.code().message()));
}

}  // namespace lockstep::anonymize
