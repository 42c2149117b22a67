#pragma once

#include "core/records.h"
#include "storage/records.h"
#include "storage/shard_draft.h"

// What the shards of traces, dumps and logs have in common: a header, and lists beside it.
namespace lockstep::storage {

// The splits of an all-to-all.
template <>
struct Cell<std::vector<int64_t>> {
  using Stored = std::string;
  static std::string to_stored(const std::vector<int64_t>& counts) {
    return fmt::to_string(fmt::join(counts, ","));
  }
  static std::vector<int64_t> from_stored(const std::string& stored) {
    return project(split(stored, ","),
                   [](std::string_view count) { return parse_integer(count).value_or(kUnknownCount); });
  }
};

template <class HeaderSchema, class SideTables>
struct ShardLayout {
  HeaderSchema header;
  SideTables side_tables;  // calls `table(name, member, schema)` for each list of the content
};

// `path` leads from the row to its group, if it is not one itself.
void describe_group(auto& column, auto... path) {
  column("name", path..., &Group::name);
  column("description", path..., &Group::description);
  column("members", path..., &Group::members);
  column("size", path..., &Group::size);
  column("backend", path..., &Group::backend);
}

constexpr const char* kSealed = "sealed";

// The header has a list of texts to itself, so that planning need not read the dictionary.
void commit_tables(ShardDraft& draft, const auto& content, const auto& layout, std::string_view sealed) {
  draft.write([&](const Node& root) {
    root.set_attribute(".", "shard_version", kShardVersion);
    TextList header_texts;
    append_records(root, "header", std::span(&content.header, 1), header_texts, layout.header);
    header_texts.write(root, "header_texts");
    TextList texts;
    layout.side_tables([&](const std::string& name, auto member, auto schema) {
      const std::span rows(content.*member);
      if (!rows.empty()) append_records(root, name, rows, texts, schema);
    });
    texts.write(root, "texts");
    if (!sealed.empty()) root.append(kSealed, element_type<uint8_t>(), std::as_bytes(std::span(sealed)));
  });
  draft.commit();
}

template <class Header>
Header read_header(const Node& root, const auto& layout) {
  // Version 2 only lacks some fields.
  if (const int64_t version = root.integer_attribute("shard_version"); version < 2 || version > kShardVersion)
    throw StorageError("written by another version");
  std::vector<Header> rows =
      read_records<Header>(root, "header", TextList::read(root, "header_texts"), layout.header);
  if (rows.size() != 1) throw StorageError("no header");
  return std::move(rows.front());
}

// The header and the side tables.
template <class Content>
void read_tables(const Node& root, Content& content, const auto& layout) {
  content.header = read_header<decltype(content.header)>(root, layout);
  const TextList texts = TextList::read(root, "texts");
  layout.side_tables(
      [&]<class Row>(const std::string& name, std::vector<Row> Content::* member, auto schema) {
        if (root.has(name)) content.*member = read_records<Row>(root, name, texts, schema);
      });
}

}  // namespace lockstep::storage
