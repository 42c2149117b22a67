#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

// Plain data in memory, the same whether it came as JSON or as a pickle.
//
// A pickle may refer to one value many times, and a list may hold itself. So containers hold the numbers of
// their items and nothing is ever copied: a document is as large as its file, however large it would be
// written out. Reading it is metered for the same reason.
namespace lockstep::parse {

// What is wrong with a document, and where.
class DocumentError : public Error {
 public:
  using Error::Error;
};

class Document {
 public:
  using Ref = uint32_t;
  enum class Kind : uint8_t { kNothing, kNumber, kText, kList, kMap };

  static constexpr Ref kNothing = 0;
  static constexpr size_t kMaxValues = size_t{1} << 23;
  static constexpr size_t kMaxDepth = 64;

  // `source_bytes` sets how much reading is allowed.
  explicit Document(size_t source_bytes);

  // These throw DocumentError beyond kMaxValues. Truth values are numbers, and fractions are cut off.
  Ref add_number(int64_t number);
  Ref add_fraction(double number);
  // The text has to outlive the document.
  Ref add_text(std::string_view text);
  Ref add_copy(std::string_view text);
  Ref add_container(Kind kind);
  // A map's items are its keys and values in turn.
  void append(Ref container, Ref item) { values_[container].items.push_back(item); }

  [[nodiscard]] Kind kind(Ref value) const { return values_[value].kind; }
  // A value of another kind has no items, members or text. These throw DocumentError once they have gone
  // over many times more than the source held.
  const std::vector<Ref>& items(Ref container);
  Ref member(Ref map, std::string_view key);
  std::string_view text(Ref value);
  // Of a number, or of a text that spells one.
  int64_t integer(Ref value, int64_t otherwise);

  Ref root = kNothing;

 private:
  struct Value {
    Kind kind = Kind::kNothing;
    int64_t number = 0;
    std::string_view text;
    std::vector<Ref> items;
  };

  Ref add(Value value);
  void charge(size_t steps);

  std::vector<Value> values_{1};
  std::deque<std::string> copies_;
  size_t steps_left_;
};

// Throws DocumentError.
Document parse_json(std::string_view text);

}  // namespace lockstep::parse
