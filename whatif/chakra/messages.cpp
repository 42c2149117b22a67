#include "whatif/chakra/messages.h"

#include <fmt/core.h>
#include <protozero/pbf_builder.hpp>
#include <protozero/pbf_message.hpp>

#include "core/error.h"
#include "core/text.h"

namespace lockstep::whatif::chakra {
namespace {

using protozero::pbf_wire_type;
using protozero::tag_and_type;

enum class MetadataField : protozero::pbf_tag_type { kVersion = 1, kAttribute = 2 };
enum class NodeField : protozero::pbf_tag_type {
  kId = 1,
  kName = 2,
  kType = 3,
  kControlDependencies = 4,
  kDataDependencies = 5,
  kStart = 6,
  kDuration = 7,
  kAttribute = 10,
};
enum class AttributeField : protozero::pbf_tag_type {
  kName = 1,
  kInt32 = 7,
  kInt64 = 9,
  kUint32 = 11,
  kUint64 = 13,
  kBool = 27,
  kString = 29
};

constexpr auto number(auto field) { return tag_and_type(field, pbf_wire_type::varint); }
constexpr auto bytes_of(auto field) { return tag_and_type(field, pbf_wire_type::length_delimited); }

std::string encode(const Attribute& attribute) {
  std::string bytes;
  protozero::pbf_builder<AttributeField> message(bytes);
  message.add_string(AttributeField::kName, attribute.name);
  if (const auto* value = std::get_if<bool>(&attribute.value))
    message.add_bool(AttributeField::kBool, *value);
  if (const auto* value = std::get_if<int32_t>(&attribute.value))
    message.add_int32(AttributeField::kInt32, *value);
  if (const auto* value = std::get_if<int64_t>(&attribute.value))
    message.add_int64(AttributeField::kInt64, *value);
  if (const auto* value = std::get_if<std::string>(&attribute.value))
    message.add_string(AttributeField::kString, *value);
  return bytes;
}

std::string encode(const Node& node) {
  std::string bytes;
  protozero::pbf_builder<NodeField> message(bytes);
  message.add_uint64(NodeField::kId, node.id);
  message.add_string(NodeField::kName, node.name);
  message.add_enum(NodeField::kType, static_cast<int32_t>(node.type));
  message.add_packed_uint64(NodeField::kControlDependencies, node.control_dependencies.begin(),
                            node.control_dependencies.end());
  message.add_packed_uint64(NodeField::kDataDependencies, node.data_dependencies.begin(),
                            node.data_dependencies.end());
  message.add_uint64(NodeField::kStart, node.start_micros);
  message.add_uint64(NodeField::kDuration, node.duration_micros);
  for (const Attribute& attribute : node.attributes)
    message.add_message(NodeField::kAttribute, encode(attribute));
  return bytes;
}

Attribute decode_attribute(protozero::pbf_message<AttributeField> message) {
  Attribute attribute;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_of(AttributeField::kName): attribute.name = valid_utf8(message.get_string()); break;
      case bytes_of(AttributeField::kString): attribute.value = valid_utf8(message.get_string()); break;
      case number(AttributeField::kBool): attribute.value = message.get_uint64() != 0; break;
      case number(AttributeField::kInt32): attribute.value = message.get_int32(); break;
      case number(AttributeField::kInt64):
      case number(AttributeField::kUint32):
      case number(AttributeField::kUint64): attribute.value = message.get_int64(); break;
      default: message.skip();
    }
  }
  return attribute;
}

Node decode_node(protozero::pbf_message<NodeField> message) {
  Node node;
  const auto add_all = [&](std::vector<uint64_t>& ids) {
    for (const uint64_t id : message.get_packed_uint64()) ids.push_back(id);
  };
  while (message.next()) {
    switch (message.tag_and_type()) {
      case number(NodeField::kId): node.id = message.get_uint64(); break;
      case bytes_of(NodeField::kName): node.name = valid_utf8(message.get_string()); break;
      case number(NodeField::kType):
        if (const uint64_t type = message.get_uint64(); type < spellings(NodeType{}).size())
          node.type = static_cast<NodeType>(type);
        break;
      // A list of numbers may be packed or not.
      case bytes_of(NodeField::kControlDependencies): add_all(node.control_dependencies); break;
      case number(NodeField::kControlDependencies):
        node.control_dependencies.push_back(message.get_uint64());
        break;
      case bytes_of(NodeField::kDataDependencies): add_all(node.data_dependencies); break;
      case number(NodeField::kDataDependencies):
        node.data_dependencies.push_back(message.get_uint64());
        break;
      case number(NodeField::kStart): node.start_micros = message.get_uint64(); break;
      case number(NodeField::kDuration): node.duration_micros = message.get_uint64(); break;
      case bytes_of(NodeField::kAttribute):
        node.attributes.push_back(decode_attribute(message.get_view()));
        break;
      default: message.skip();
    }
  }
  return node;
}

}  // namespace

std::string encode(const ExecutionTrace& trace) {
  std::string bytes;
  const auto add = [&bytes](const std::string& message) {
    protozero::add_varint_to_buffer(&bytes, message.size());
    bytes += message;
  };
  std::string metadata;
  protozero::pbf_builder<MetadataField> message(metadata);
  for (const Attribute& attribute : trace.attributes)
    message.add_message(MetadataField::kAttribute, encode(attribute));
  message.add_string(MetadataField::kVersion, trace.version);
  add(metadata);
  for (const Node& node : trace.nodes) add(encode(node));
  return bytes;
}

ExecutionTrace decode(std::string_view bytes) {
  const char* at = bytes.data();
  const char* const end = at + bytes.size();
  const auto next_message = [&] {
    const uint64_t length = protozero::decode_varint(&at, end);
    if (length > static_cast<uint64_t>(end - at)) throw protozero::end_of_buffer_exception();
    return protozero::data_view(std::exchange(at, at + length), length);
  };
  ExecutionTrace trace;
  try {
    for (protozero::pbf_message<MetadataField> message(next_message()); message.next();) {
      switch (message.tag_and_type()) {
        case bytes_of(MetadataField::kVersion): trace.version = valid_utf8(message.get_string()); break;
        case bytes_of(MetadataField::kAttribute):
          trace.attributes.push_back(decode_attribute(message.get_view()));
          break;
        default: message.skip();
      }
    }
    while (at < end) {
      const protozero::data_view node = next_message();
      if (node.empty()) throw protozero::invalid_length_exception();
      trace.nodes.push_back(decode_node(node));
    }
  } catch (const protozero::exception&) {
    throw Error(fmt::format("cut off, or no Chakra execution trace, near byte {}. Give a whole .et file.",
                            at - bytes.data()));
  }
  return trace;
}

}  // namespace lockstep::whatif::chakra
