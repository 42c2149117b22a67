#pragma once

#include "storage/schema.h"

// The layout of results: a table is a group with a dataset for each column, and a unit as its attribute.
namespace lockstep::storage {

// The name of a column or table that earlier releases did not write. In their files, it keeps its default.
struct Added : std::string {
  explicit Added(const char* name) : std::string(name) {}
};

template <class Name>
bool is_absent(const Node& parent, const Name& name) {
  return std::is_same_v<Name, Added> && !parent.has(name);
}

template <class Field>
constexpr std::string_view unit_of() {
  if constexpr (std::is_same_v<Field, Nanos>) return "ns";
  if constexpr (std::is_same_v<Field, ByteCount>) return "B";
  return {};
}

template <class Stored>
void write_column(const Node& table, const std::string& name, const std::vector<Stored>& values) {
  if constexpr (std::is_same_v<Stored, std::string>) {
    table.write_texts(name, values);
  } else {
    table.write(name, element_type<Stored>(), std::as_bytes(std::span(values)));
  }
}

template <class Stored>
std::vector<Stored> read_column(const Node& table, const std::string& name) {
  if constexpr (std::is_same_v<Stored, std::string>) {
    return table.read_texts(name);
  } else {
    const std::vector<std::byte> bytes = table.read(name, element_type<Stored>());
    std::vector<Stored> values(bytes.size() / sizeof(Stored));
    if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }
}

template <class Row>
void write_columns(const Node& table, const std::vector<Row>& rows, auto schema) {
  const auto column = [&](const std::string& name, auto... members) {
    using Field = FieldOf<Row, decltype(members)...>;
    const auto stored = [&](const Row& row) { return Cell<Field>::to_stored(field_of(row, members...)); };
    write_column(table, name, project(rows, stored));
    if (!unit_of<Field>().empty()) table.set_attribute(name, "unit", unit_of<Field>());
  };
  schema(column);
}

template <class Row>
std::vector<Row> read_columns(const Node& table, auto schema) {
  std::vector<Row> rows;
  bool first = true;
  const auto column = [&](const auto& name, auto... members) {
    if (is_absent(table, name)) return;
    using Codec = Cell<FieldOf<Row, decltype(members)...>>;
    auto values = read_column<typename Codec::Stored>(table, name);
    if (std::exchange(first, false)) rows.resize(values.size());
    if (values.size() != rows.size())
      throw StorageError(fmt::format("column '{}' has the wrong length", std::string(name)));
    for (size_t i = 0; i < rows.size(); ++i)
      field_of(rows[i], members...) = Codec::from_stored(std::move(values[i]));
  };
  schema(column);
  return rows;
}

}  // namespace lockstep::storage
