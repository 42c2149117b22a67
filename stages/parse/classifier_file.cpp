#include "stages/parse/classifier_file.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "core/error.h"
#include "core/text.h"
#include "stages/parse/byte_source.h"
#include "stages/parse/classify.h"

namespace lockstep::parse {
namespace {

using Meaning = Classifier::Meaning;
using Rule = Classifier::Rule;
using Meanings = std::span<const std::pair<std::string_view, Meaning>>;

constexpr size_t kLargestFile = size_t{1} << 20;
constexpr size_t kMostPatterns = 1000;
constexpr size_t kLongestPattern = 256;

constexpr std::array<std::pair<std::string_view, Meaning>, 3> kKernelMeanings{
    {{"communication", Meaning::kCommunication},
     {"compute", Meaning::kCompute},
     {"expert", Meaning::kExpert}}};
constexpr std::array<std::pair<std::string_view, Meaning>, 4> kSpanMeanings{
    {{"step", Meaning::kStep},
     {"loader", Meaning::kLoader},
     {"expert_layer", Meaning::kExpertLayer},
     {"nothing", Meaning::kNothing}}};

[[noreturn]] void fail(const YAML::Node& node, const std::string& message) {
  throw YAML::Exception(node.Mark(), message);
}

std::string word_of(const YAML::Node& node) { return node.IsScalar() ? lowercase(node.Scalar()) : ""; }

Meaning meaning_of(const YAML::Node& node, Meanings meanings) {
  std::vector<std::string_view> choices;
  for (const auto& [word, meaning] : meanings) {
    if (word == word_of(node)) return meaning;
    choices.push_back(word);
  }
  fail(node,
       fmt::format("`is` cannot be '{}' here. Use one of: {}", word_of(node), fmt::join(choices, ", ")));
}

Op op_of(const YAML::Node& node) {
  for (const std::string_view word : spellings(Op{})) {
    if (letters_and_digits(word) == letters_and_digits(word_of(node)))
      return from_name<Op>(word).value_or(Op{});
  }
  fail(node, fmt::format("there is no operation '{}'. Use one of: {}", word_of(node),
                         fmt::join(spellings(Op{}), ", ")));
}

void add_pattern(const YAML::Node& node, Rule rule, std::vector<Rule>& rules) {
  if (!node.IsScalar() || node.Scalar().empty() || node.Scalar().size() > kLongestPattern)
    fail(node, fmt::format("a pattern is a text of 1 to {} bytes, such as \"*my_kernel*\"", kLongestPattern));
  if (rules.size() == kMostPatterns)
    fail(node, fmt::format("over the limit of {} patterns. Join some with `*`", kMostPatterns));
  rule.pattern = node.Scalar();
  rules.push_back(std::move(rule));
}

void add_rule(const YAML::Node& node, Meanings meanings, std::vector<Rule>& rules) {
  constexpr std::string_view kShape = "Write each rule like {match: \"*my_kernel*\", is: compute}";
  if (!node.IsMap()) fail(node, fmt::format("this is not a rule. {}", kShape));
  std::optional<YAML::Node> patterns;
  std::optional<Meaning> meaning;
  Op op = Op::kOther;
  for (const auto& member : node) {
    const std::string key = word_of(member.first);
    if (key == "match" && !patterns) {
      patterns.emplace(member.second);
    } else if (key == "is" && !meaning) {
      meaning = meaning_of(member.second, meanings);
    } else if (key == "op") {
      op = op_of(member.second);
    } else {
      fail(member.first, fmt::format("unknown or repeated key '{}'. A rule has `match`, `is` and `op`", key));
    }
  }
  if (!patterns || !meaning)
    fail(node, fmt::format("the rule lacks `{}`. {}", patterns ? "is" : "match", kShape));
  if (op != Op::kOther && meaning != Meaning::kCommunication)
    fail(node, "only a communication kernel has an `op`. Remove it, or write `is: communication`");

  const Rule rule{.meaning = *meaning, .op = op};
  if (!patterns->IsSequence()) {
    add_pattern(*patterns, rule, rules);
    return;
  }
  for (const YAML::Node& pattern : *patterns) add_pattern(pattern, rule, rules);
}

ClassifierRules rules_in(const YAML::Node& top) {
  ClassifierRules rules;
  if (!top.IsMap() && !top.IsNull()) fail(top, "the file must hold the lists `kernels` and `spans`");
  for (const auto& section : top) {
    const std::string key = word_of(section.first);
    if (!is_one_of(key, {"kernels", "spans"}))
      fail(section.first, fmt::format("unknown key '{}'. Use `kernels` or `spans`", key));
    if (!section.second.IsSequence() && !section.second.IsNull())
      fail(section.second, fmt::format("`{}` must be a list. Put \"- \" before each rule", key));
    for (const YAML::Node& rule : section.second) {
      if (key == "kernels") add_rule(rule, kKernelMeanings, rules.kernels);
      if (key == "spans") add_rule(rule, kSpanMeanings, rules.spans);
    }
  }
  return rules;
}

}  // namespace

ClassifierRules read_classifier_file(const std::filesystem::path& file) {
  try {
    return rules_in(YAML::Load(read_text(file, kLargestFile)));
  } catch (const YAML::Exception& error) {
    // To YAML, a bare star opens an alias.
    const bool is_star = contains_any(error.msg, {"alias", "anchor"});
    throw Error(printable(fmt::format("{}:{}:{}: {}.{}", file.string(), error.mark.line + 1,
                                      error.mark.column + 1, error.msg,
                                      is_star ? " Put quotes around a pattern that opens with `*`." : "")));
  } catch (const std::runtime_error& error) {
    throw Error(printable(fmt::format("--classifier {}: {}", file.string(), error.what())));
  }
}

}  // namespace lockstep::parse
