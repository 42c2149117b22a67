#pragma once

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "core/algorithms.h"
#include "core/text.h"
#include "storage/hdf5.h"

// A *schema* is a generic lambda that names a row's fields. It serves for both writing and reading, in either
// layout (columns.h, records.h):
//
//     [](auto& column) { column("rank", &StepRow::rank); column("step", &StepRow::step, &StepId::number); }
namespace lockstep::storage {

// Follows a chain of member pointers.
auto& field_of(auto& row, auto member, auto... further) {
  if constexpr (sizeof...(further) == 0) {
    return row.*member;
  } else {
    return field_of(row.*member, further...);
  }
}

template <class Row, class... Members>
using FieldOf = std::remove_cvref_t<decltype(field_of(std::declval<Row&>(), Members()...))>;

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

// "3,-1,5"
template <>
struct Cell<std::vector<DeviceIndex>> {
  using Stored = std::string;
  static std::string to_stored(const std::vector<DeviceIndex>& devices) {
    return fmt::to_string(fmt::join(project(devices, &DeviceIndex::value), ","));
  }
  static std::vector<DeviceIndex> from_stored(const std::string& stored) {
    return project(split(stored, ","),
                   [](std::string_view word) { return DeviceIndex::at(parse_integer(word).value_or(-1)); });
  }
};

template <class Stored>
ElementType element_type() {
  if constexpr (std::is_same_v<Stored, Word>) return {ElementType::kWord, sizeof(Word)};
  if constexpr (std::is_floating_point_v<Stored>) return {ElementType::kFloat, sizeof(Stored)};
  return {std::is_signed_v<Stored> ? ElementType::kSigned : ElementType::kUnsigned, sizeof(Stored)};
}

}  // namespace lockstep::storage
