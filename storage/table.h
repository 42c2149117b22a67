#pragma once

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "core/algorithms.h"
#include "core/text.h"
#include "storage/hdf5.h"

// A table is a group of datasets of one length, one for each column. A *schema* is a generic lambda that
// names a row's fields, and it serves for both writing and reading:
//
//     [](auto& column) { column("rank", &StepRow::rank); column("step", &StepRow::step, &StepId::number); }
namespace lockstep::storage {

// How a field of type T is stored.
template <class T>
struct Cell;

template <class T>
  requires std::is_arithmetic_v<T>
struct Cell<T> {
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  static Stored to_stored(T value) { return value; }
  static T from_stored(Stored stored) { return static_cast<T>(stored); }
};

template <class Tag, class Rep>
struct Cell<Id<Tag, Rep>> {
  using Stored = Rep;
  static Rep to_stored(Id<Tag, Rep> id) { return id.value; }
  static Id<Tag, Rep> from_stored(Rep stored) { return Id<Tag, Rep>(stored); }
};

template <>
struct Cell<Nanos> {
  using Stored = int64_t;
  static int64_t to_stored(Nanos time) { return time.count(); }
  static Nanos from_stored(int64_t stored) { return Nanos(stored); }
};

template <>
struct Cell<std::optional<double>> {
  using Stored = double;
  static double to_stored(std::optional<double> value) {
    return value.value_or(std::numeric_limits<double>::quiet_NaN());
  }
  static std::optional<double> from_stored(double stored) {
    return std::isnan(stored) ? std::nullopt : std::optional(stored);
  }
};

using Word = std::array<char, 16>;

template <SpelledEnum E>
struct Cell<E> {
  static_assert(std::ranges::all_of(spellings(E{}), [](auto word) { return word.size() <= sizeof(Word); }));

  using Stored = Word;
  static Word to_stored(E value) {
    Word word{};
    name_of(value).copy(word.data(), word.size());
    return word;
  }
  static E from_stored(const Word& word) {
    const std::string_view text(word.data(), strnlen(word.data(), word.size()));
    if (const auto value = from_name<E>(text)) return *value;
    throw StorageError(fmt::format("unknown value '{}'", valid_utf8(text)));
  }
};

template <>
struct Cell<std::string> {
  using Stored = std::string;
  static std::string to_stored(const std::string& text) { return text; }
  static std::string from_stored(std::string stored) { return stored; }
};

template <>
struct Cell<RankSet> {
  using Stored = std::string;
  static std::string to_stored(const RankSet& ranks) { return ranks.to_string(); }
  static RankSet from_stored(const std::string& stored) {
    if (auto ranks = RankSet::parse(stored)) return std::move(*ranks);
    throw StorageError(fmt::format("'{}' is not a list of ranks", valid_utf8(stored)));
  }
};

// One item a line.
template <>
struct Cell<std::vector<std::string>> {
  using Stored = std::string;
  static std::string to_stored(const std::vector<std::string>& items) {
    std::string lines;
    for (const std::string& item : items) lines.append(lines.empty() ? "" : "\n").append(item);
    return lines;
  }
  static std::vector<std::string> from_stored(const std::string& stored) {
    return project(split(stored, "\n"), [](std::string_view line) { return std::string(line); });
  }
};

// HDF5 cannot compress variable-length strings, and kernel names are long. So shards *pack* a text column
// into bytes, each text ending with NUL, while results keep strings that h5py reads directly.
enum class Texts : uint8_t { kStrings, kPacked };

template <class Stored>
constexpr ElementType element_type() {
  if constexpr (std::is_same_v<Stored, Word>) return {ElementType::kWord, sizeof(Word)};
  if constexpr (std::is_floating_point_v<Stored>) return {ElementType::kFloat, sizeof(Stored)};
  return {std::is_signed_v<Stored> ? ElementType::kSigned : ElementType::kUnsigned, sizeof(Stored)};
}

template <class Field>
constexpr std::string_view unit_of() {
  if constexpr (std::is_same_v<Field, Nanos>) return "ns";
  if constexpr (std::is_same_v<Field, ByteCount>) return "B";
  return {};
}

template <class Stored>
void write_column(const Node& table, const std::string& name, const std::vector<Stored>& values, Texts texts,
                  std::string_view unit = {}) {
  if constexpr (!std::is_same_v<Stored, std::string>) {
    const bool created = table.append(name, element_type<Stored>(), std::as_bytes(std::span(values)));
    if (created && !unit.empty()) table.set_attribute(name, "unit", unit);
  } else if (texts == Texts::kStrings) {
    table.write_texts(name, values);
  } else {
    std::vector<uint8_t> packed;
    for (const std::string& text : values)
      packed.insert(packed.end(), text.c_str(), text.c_str() + text.size() + 1);
    write_column(table, name, packed, texts);
  }
}

template <class Stored>
std::vector<Stored> read_column(const Node& table, const std::string& name, Texts texts) {
  std::vector<Stored> values;
  if constexpr (!std::is_same_v<Stored, std::string>) {
    const std::vector<std::byte> bytes = table.read(name, element_type<Stored>());
    values.resize(bytes.size() / sizeof(Stored));
    if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  } else if (texts == Texts::kStrings) {
    values = table.read_texts(name);
  } else {
    const std::vector<uint8_t> packed = read_column<uint8_t>(table, name, texts);
    for (auto begin = packed.begin(); begin < packed.end();) {
      const auto end = std::find(begin, packed.end(), 0);
      values.emplace_back(begin, end);
      begin = end == packed.end() ? end : end + 1;
    }
  }
  return values;
}

// Follows a chain of member pointers.
auto& field_of(auto& row, auto member, auto... further) {
  if constexpr (sizeof...(further) == 0) {
    return row.*member;
  } else {
    return field_of(row.*member, further...);
  }
}

// Appends `rows` to the table. See Node::append for when that may be done again.
template <class Row>
void write_table(const Node& table, std::span<const Row> rows, Texts texts, auto schema) {
  const auto column = [&](const std::string& name, auto... members) {
    using Field = std::remove_cvref_t<decltype(field_of(std::declval<Row&>(), members...))>;
    const auto stored = [&](const Row& row) { return Cell<Field>::to_stored(field_of(row, members...)); };
    write_column(table, name, project(rows, stored), texts, unit_of<Field>());
  };
  schema(column);
}

template <class Row>
std::vector<Row> read_table(const Node& table, Texts texts, auto schema) {
  std::vector<Row> rows;
  bool first = true;
  const auto column = [&](const std::string& name, auto... members) {
    using Field = std::remove_cvref_t<decltype(field_of(std::declval<Row&>(), members...))>;
    auto values = read_column<typename Cell<Field>::Stored>(table, name, texts);
    if (std::exchange(first, false)) rows.resize(values.size());
    if (values.size() != rows.size())
      throw StorageError(fmt::format("column '{}' has the wrong length", name));
    for (size_t i = 0; i < rows.size(); ++i)
      field_of(rows[i], members...) = Cell<Field>::from_stored(std::move(values[i]));
  };
  schema(column);
  return rows;
}

}  // namespace lockstep::storage
