#include "stages/parse/document.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <cmath>

#include "core/text.h"
#include "stages/parse/json_text.h"

namespace lockstep::parse {
namespace {

using Kind = Document::Kind;
using Ref = Document::Ref;

// Looking up each of a map's keys in turn takes about a tenth of this.
constexpr size_t kStepsPerSourceByte = 64;

Ref add_element(simdjson::dom::element element, Document& document) {
  using Type = simdjson::dom::element_type;
  switch (element.type()) {
    case Type::INT64: return document.add_number(int64_t(element));
    case Type::DOUBLE: return document.add_fraction(double(element));
    case Type::BOOL: return document.add_number(bool(element) ? 1 : 0);
    case Type::STRING: return document.add_copy(std::string_view(element));
    case Type::ARRAY: {
      const Ref list = document.add_container(Kind::kList);
      for (const simdjson::dom::element item : simdjson::dom::array(element))
        document.append(list, add_element(item, document));
      return list;
    }
    case Type::OBJECT: {
      const Ref map = document.add_container(Kind::kMap);
      for (const auto [key, value] : simdjson::dom::object(element)) {
        if (key == "frames") continue;  // stack frames would be most of a dump, and nothing reads them
        document.append(map, document.add_copy(key));
        document.append(map, add_element(value, document));
      }
      return map;
    }
    default: return Document::kNothing;
  }
}

}  // namespace

Document::Document(size_t source_bytes) : steps_left_(kStepsPerSourceByte * source_bytes) {}

Ref Document::add(Value value) {
  if (values_.size() > kMaxValues)
    throw DocumentError(fmt::format("it holds more than the limit of {} values", kMaxValues));
  values_.push_back(std::move(value));
  return static_cast<Ref>(values_.size() - 1);
}

Ref Document::add_number(int64_t number) { return add({.kind = Kind::kNumber, .number = number}); }

Ref Document::add_fraction(double number) {
  constexpr double kLargestInteger = 9e18;
  return std::abs(number) < kLargestInteger ? add_number(static_cast<int64_t>(number)) : kNothing;
}

Ref Document::add_text(std::string_view text) { return add({.kind = Kind::kText, .text = text}); }

Ref Document::add_copy(std::string_view text) { return add_text(copies_.emplace_back(text)); }

Ref Document::add_container(Kind kind) { return add({.kind = kind}); }

void Document::charge(size_t steps) {
  if (steps > steps_left_) throw DocumentError("it repeats its own values far more often than a dump does");
  steps_left_ -= steps;
}

const std::vector<Ref>& Document::items(Ref container) {
  charge(values_[container].items.size());
  return values_[container].items;
}

Ref Document::member(Ref map, std::string_view key) {
  if (kind(map) != Kind::kMap) return kNothing;
  const std::vector<Ref>& pairs = items(map);
  for (size_t i = 0; i + 1 < pairs.size(); i += 2) {
    if (values_[pairs[i]].text == key) return pairs[i + 1];
  }
  return kNothing;
}

std::string_view Document::text(Ref value) {
  charge(values_[value].text.size());
  return values_[value].text;
}

int64_t Document::integer(Ref value, int64_t otherwise) {
  return kind(value) == Kind::kNumber ? values_[value].number
                                      : parse_integer(text(value)).value_or(otherwise);
}

Document parse_json(std::string_view text) {
  // A thread's name is cut to 15 bytes, if need be in the middle of a character.
  const std::string mended = simdjson::validate_utf8(text) ? std::string() : valid_utf8(text);
  if (!mended.empty()) text = mended;

  simdjson::dom::parser parser;
  simdjson::dom::element top;
  simdjson::error_code error = parser.allocate(text.size(), Document::kMaxDepth);
  if (error == simdjson::SUCCESS) error = parser.parse(text.data(), text.size()).get(top);
  if (error == simdjson::DEPTH_ERROR)
    throw DocumentError(fmt::format("the JSON nests deeper than the limit of {}", Document::kMaxDepth));
  if (error != simdjson::SUCCESS) {
    throw DocumentError(measure_value(trim(text)).state == Extent::kUnfinished
                            ? fmt::format("the JSON is cut off at byte {}", text.size())
                            : "the JSON is malformed");
  }
  Document document(text.size());
  document.root = add_element(top, document);
  return document;
}

}  // namespace lockstep::parse
