#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/enum_names.h"

// Chakra's execution traces, as MLCommons publishes the format in et_def.proto: protobuf messages that each
// follow their length, first the metadata and then the nodes.
namespace lockstep::whatif::chakra {

// These two have the format's numbers.
enum class NodeType : uint8_t { kInvalid, kMetadata, kLoad, kStore, kCompute, kSend, kRecv, kCollective };
constexpr auto spellings(NodeType) {
  return spelled("invalid", "metadata", "load", "store", "compute", "send", "recv", "collective");
}
enum class CollectiveType : uint8_t {
  kAllReduce,
  kReduce,
  kAllGather,
  kGather,
  kScatter,
  kBroadcast,
  kAllToAll,
  kReduceScatter
};

struct Attribute {
  std::string name;
  std::variant<std::monostate, bool, int32_t, int64_t, std::string>
      value;  // the first for lists and fractions
};

struct Node {
  uint64_t id = 0;
  std::string name;
  NodeType type = NodeType::kInvalid;
  std::vector<uint64_t> control_dependencies, data_dependencies;
  uint64_t start_micros = 0;
  uint64_t duration_micros = 0;
  std::vector<Attribute> attributes;
};

struct ExecutionTrace {
  std::string version;
  std::vector<Attribute> attributes;
  std::vector<Node> nodes;
};

std::string encode(const ExecutionTrace& trace);
// Throws Error, without a file's name.
ExecutionTrace decode(std::string_view bytes);

}  // namespace lockstep::whatif::chakra
