#include "whatif/chakra/messages.h"

#include <fmt/core.h>

#include <memory>
#include <span>

#include "core/algorithms.h"
#include "core/error.h"
#include "core/text.h"
#include "whatif/chakra/messages.pb-c.h"

namespace lockstep::whatif::chakra {
namespace {

// protobuf-c knows no const, but does not write to a message that it packs.
ProtobufCBinaryData view_of(const std::string& text) {
  return {text.size(), reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()))};
}

std::string text_of(ProtobufCBinaryData bytes) {
  return valid_utf8({reinterpret_cast<const char*>(bytes.data), bytes.len});
}

template <class Field>
void set(protobuf_c_boolean& is_present, Field& field, std::type_identity_t<Field> value) {
  is_present = 1;
  field = value;
}

Wire__Attribute to_wire(const Attribute& attribute) {
  Wire__Attribute wire = WIRE__ATTRIBUTE__INIT;
  set(wire.has_name, wire.name, view_of(attribute.name));
  if (const auto* value = std::get_if<bool>(&attribute.value))
    set(wire.has_bool_value, wire.bool_value, *value);
  if (const auto* value = std::get_if<int32_t>(&attribute.value))
    set(wire.has_int32_value, wire.int32_value, *value);
  if (const auto* value = std::get_if<int64_t>(&attribute.value))
    set(wire.has_int64_value, wire.int64_value, *value);
  if (const auto* value = std::get_if<std::string>(&attribute.value))
    set(wire.has_string_value, wire.string_value, view_of(*value));
  return wire;
}

Attribute from_wire(const Wire__Attribute* wire) {
  Attribute attribute{.name = text_of(wire->name)};
  if (wire->has_bool_value) attribute.value = wire->bool_value != 0;
  if (wire->has_int32_value) attribute.value = wire->int32_value;
  if (wire->has_int64_value) attribute.value = wire->int64_value;
  if (wire->has_uint32_value) attribute.value = int64_t{wire->uint32_value};
  if (wire->has_uint64_value) attribute.value = static_cast<int64_t>(wire->uint64_value);
  if (wire->has_string_value) attribute.value = text_of(wire->string_value);
  return attribute;
}

std::vector<Attribute> attributes_of(const auto& message) {
  return project(std::span(message.attributes, message.n_attributes), from_wire);
}

// A length is seven bits a byte, lowest first, and the top bit says that more follow.
constexpr uint8_t kMoreFollow = 0x80;

void append(std::string& bytes, auto message, const std::vector<Attribute>& attributes) {
  std::vector<Wire__Attribute> wire = project(attributes, to_wire);
  std::vector<Wire__Attribute*> pointers;
  pointers.reserve(wire.size());
  for (Wire__Attribute& attribute : wire) pointers.push_back(&attribute);
  message.attributes = pointers.data();
  message.n_attributes = pointers.size();

  const size_t length = protobuf_c_message_get_packed_size(&message.base);
  size_t rest = length;
  for (; rest >= kMoreFollow; rest >>= 7) bytes += static_cast<char>(rest | kMoreFollow);
  bytes += static_cast<char>(rest);
  bytes.resize(bytes.size() + length);
  protobuf_c_message_pack(&message.base, reinterpret_cast<uint8_t*>(bytes.data() + bytes.size() - length));
}

class MessageReader {
 public:
  explicit MessageReader(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] bool is_done() const { return at_ == bytes_.size(); }

  // Zeros would read as any number of empty messages, so a node needs `least_bytes` of one.
  template <class Message>
  auto next(const ProtobufCMessageDescriptor& descriptor, size_t least_bytes) {
    const uint64_t length = next_length();
    if (length < least_bytes || length > bytes_.size() - at_) fail();
    const auto release = [](Message* message) { protobuf_c_message_free_unpacked(&message->base, nullptr); };
    std::unique_ptr<Message, decltype(release)> message(reinterpret_cast<Message*>(protobuf_c_message_unpack(
        &descriptor, nullptr, length, reinterpret_cast<const uint8_t*>(bytes_.data() + at_))));
    if (!message) fail();
    at_ += length;
    return message;
  }

 private:
  uint64_t next_length() {
    uint64_t length = 0;
    for (int shift = 0; shift < 64 && !is_done(); shift += 7) {
      const auto byte = static_cast<uint8_t>(bytes_[at_++]);
      length |= static_cast<uint64_t>(byte % kMoreFollow) << shift;
      if (byte < kMoreFollow) return length;
    }
    fail();
  }

  [[noreturn]] void fail() const {
    throw Error(
        fmt::format("cut off, or no Chakra execution trace, near byte {}. Give a whole .et file.", at_));
  }

  std::string_view bytes_;
  size_t at_ = 0;
};

}  // namespace

std::string encode(const ExecutionTrace& trace) {
  std::string bytes;
  Wire__Metadata metadata = WIRE__METADATA__INIT;
  set(metadata.has_version, metadata.version, view_of(trace.version));
  append(bytes, metadata, trace.attributes);
  for (const Node& node : trace.nodes) {
    Wire__Node wire = WIRE__NODE__INIT;
    set(wire.has_id, wire.id, node.id);
    set(wire.has_name, wire.name, view_of(node.name));
    set(wire.has_type, wire.type, static_cast<uint64_t>(node.type));
    set(wire.has_start_micros, wire.start_micros, node.start_micros);
    set(wire.has_duration_micros, wire.duration_micros, node.duration_micros);
    wire.control_dependencies = const_cast<uint64_t*>(node.control_dependencies.data());
    wire.n_control_dependencies = node.control_dependencies.size();
    wire.data_dependencies = const_cast<uint64_t*>(node.data_dependencies.data());
    wire.n_data_dependencies = node.data_dependencies.size();
    append(bytes, wire, node.attributes);
  }
  return bytes;
}

ExecutionTrace decode(std::string_view bytes) {
  MessageReader reader(bytes);
  const auto metadata = reader.next<Wire__Metadata>(wire__metadata__descriptor, 0);
  ExecutionTrace trace{.version = text_of(metadata->version), .attributes = attributes_of(*metadata)};
  while (!reader.is_done()) {
    const auto node = reader.next<Wire__Node>(wire__node__descriptor, 1);
    const auto list = [](const uint64_t* ids, size_t count) { return std::vector(ids, ids + count); };
    trace.nodes.push_back({
        .id = node->id,
        .name = text_of(node->name),
        .type = node->type < spellings(NodeType{}).size() ? static_cast<NodeType>(node->type)
                                                          : NodeType::kInvalid,
        .control_dependencies = list(node->control_dependencies, node->n_control_dependencies),
        .data_dependencies = list(node->data_dependencies, node->n_data_dependencies),
        .start_micros = node->start_micros,
        .duration_micros = node->duration_micros,
        .attributes = attributes_of(*node),
    });
  }
  return trace;
}

}  // namespace lockstep::whatif::chakra
