#include "whatif/chakra/export.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "core/text.h"
#include "whatif/chakra/messages.h"

namespace lockstep::whatif::chakra {
namespace {

using Json = nlohmann::ordered_json;

// A shorter gap is added to the node after it.
constexpr Nanos kShortestIdleNode = 20us;

std::optional<CollectiveType> type_of(Op op) {
  switch (op) {
    case Op::kBarrier:  // as NCCL runs it
    case Op::kAllReduce: return CollectiveType::kAllReduce;
    case Op::kReduce: return CollectiveType::kReduce;
    case Op::kAllGather: return CollectiveType::kAllGather;
    case Op::kGather: return CollectiveType::kGather;
    case Op::kScatter: return CollectiveType::kScatter;
    case Op::kBroadcast: return CollectiveType::kBroadcast;
    case Op::kAllToAll: return CollectiveType::kAllToAll;
    case Op::kReduceScatter: return CollectiveType::kReduceScatter;
    default: return std::nullopt;
  }
}

// ASTRA-sim takes 0 for "no group".
std::string group_name(size_t row) { return std::to_string(row + 1); }

class Converter {
 public:
  Converter(const Study& study, const Graph& graph, const std::map<NameHash, Name>& names)
      : study_(study),
        graph_(graph),
        names_(names),
        timing_(graph, study.seating()),
        schedule_(replay_once(graph, timing_)),
        origin_(std::ranges::min(schedule_.starts)) {}

  ExecutionTrace trace_of(size_t p) {
    const Program& program = graph_.programs()[p];
    ExecutionTrace trace{.version = "0.0.4",
                         .attributes = {{"schema", "1.0.2-chakra.0.0.4"}, {"rank", program.rank.value}}};
    std::vector<uint64_t> ids;
    std::map<uint16_t, Nanos> remainders;  // so that rounding to microseconds does not add up along a stream
    for (size_t i = 0; i < program.nodes.size(); ++i) {
      const whatif::Node& from = program.nodes[i];
      const auto place = static_cast<uint32_t>(graph_.first_node(p) + i);
      const auto add = [&](Node node, Nanos start, Nanos duration) {
        Nanos& rest = remainders[from.stream] += duration;
        node.id = trace.nodes.size() + 1;
        node.start_micros = std::max(0ns, start - origin_) / 1us;
        node.duration_micros = std::max(0ns, rest) / 1us;
        rest -= static_cast<int64_t>(node.duration_micros) * 1us;
        return trace.nodes.emplace_back(std::move(node)).id;
      };
      Node node = node_of(program, from, place);
      for (const Dependency& on : program.dependencies_of(i)) {
        if (!on.of_earlier_step) node.data_dependencies.push_back(ids[on.node]);
      }
      sort_unique(node.data_dependencies);
      Nanos delay = from.delay;
      if (delay >= kShortestIdleNode) {
        Node idle{.name = "idle",
                  .type = NodeType::kCompute,
                  .data_dependencies = node.data_dependencies,
                  .attributes = {{"is_cpu_op", true}}};
        node.data_dependencies = {add(std::move(idle), schedule_.starts[place] - delay, delay)};
        delay = 0ns;
      }
      ids.push_back(add(std::move(node), schedule_.starts[place] - delay, delay + timing_.durations[place]));
    }
    return trace;
  }

  int64_t opaque_calls = 0;  // written as computation
  int64_t sizeless_calls = 0;

 private:
  Node node_of(const Program& program, const whatif::Node& from, uint32_t place) {
    const auto known = names_.find(from.name);
    Node node{.name = known == names_.end() ? std::string(name_of(from.activity)) : known->second.text,
              .type = NodeType::kCompute,
              .attributes = {{"is_cpu_op", from.stream == kHostStream}, {"stream", int64_t{from.stream}}}};
    if (from.activity != Activity::kTransfer) return node;

    const Part& part = program.parts[from.segment];
    const uint32_t row = graph_.transfer_of(place);
    const Graph::Transfer& transfer = graph_.transfers()[row];
    if (known == names_.end()) node.name = name_of(part.op);
    if (const std::optional<CollectiveType> type = type_of(part.op)) {
      node.type = NodeType::kCollective;
      append(node.attributes,
             {{"comm_type", static_cast<int64_t>(*type)}, {"pg_name", group_name(transfer.group)}});
    } else if ((part.op == Op::kSend || part.op == Op::kRecv) && part.peer != kNoRank) {
      const bool sends = part.op == Op::kSend;
      node.type = sends ? NodeType::kSend : NodeType::kRecv;
      append(node.attributes, {{"comm_src", (sends ? program.rank : part.peer).value},
                               {"comm_dst", (sends ? part.peer : program.rank).value},
                               {"comm_tag", static_cast<int32_t>(row)}});
    } else {
      ++opaque_calls;
      return node;
    }
    node.attributes.push_back({"comm_size", input_bytes(row)});
    return node;
  }

  // The same for all members, which a simulator needs.
  int64_t input_bytes(uint32_t row) {
    const Graph::Transfer& transfer = graph_.transfers()[row];
    const Shape shape = timing_.shapes[transfer.group];
    int64_t bytes = transfer.size.value;
    if (transfer.size == kUnknownSize) {
      ++sizeless_calls;
      bytes = std::llround(study_.network().bytes_in({transfer.op, shape}, seconds(graph_.time_of(row))));
    }
    return std::max<int64_t>(
        1, transfer.op == Op::kAllGather || transfer.op == Op::kGather ? bytes / shape.ranks : bytes);
  }

  const Study& study_;
  const Graph& graph_;
  const std::map<NameHash, Name>& names_;
  Timing timing_;
  Schedule schedule_;
  Nanos origin_;
};

// The innermost first: how many meet at a switch, and its links.
std::vector<std::pair<int32_t, Link>> dimensions_of(const Study& study, int32_t world_size) {
  const int32_t node_size = std::min(study.seating().node_size(), world_size);
  const Link& up = study.network().usual(Level::kScaleUp);
  const Link& out = study.network().usual(Level::kScaleOut);
  if (node_size == world_size) return {{world_size, up}};
  if (node_size == 1 || world_size % node_size != 0) return {{world_size, out}};
  return {{node_size, up}, {world_size / node_size, out}};
}

void write_settings(const Study& study, const Graph& graph, int32_t world_size, const FileWriter& write) {
  Json groups = Json::object();
  for (size_t row = 0; row < graph.groups().size(); ++row)
    groups[group_name(row)] = project(graph.groups()[row].to_vector(), &TraceRank::value);
  write("comm_group.json", groups.dump() + '\n');

  const auto dimensions = dimensions_of(study, world_size);
  const auto list = [&](auto field) {
    return fmt::format("[{}]", fmt::join(project(dimensions, field), ", "));
  };
  // A hop through a switch takes two of its links.
  write(
      "network.yml",
      fmt::format("topology: {}\nnpus_count: {}\nbandwidth: {}  # GB/s\nlatency: {}  # ns\n",
                  list([](const auto&) { return "Switch"; }), list([](const auto& one) { return one.first; }),
                  list([](const auto& one) { return fmt::format("{:.6f}", one.second.bandwidth / 1e9); }),
                  list([](const auto& one) { return fmt::format("{:.1f}", one.second.latency * 1e9 / 2); })));

  const auto for_each_dimension = [&](const char* algorithm) {
    return std::vector<std::string>(dimensions.size(), algorithm);
  };
  // The recorded transfers already include their reductions, so memory must not add to them.
  const Json system{{"scheduling-policy", "FIFO"},
                    {"endpoint-delay", 10},
                    {"active-chunks-per-dimension", 1},
                    {"preferred-dataset-splits", 1},
                    {"all-reduce-implementation", for_each_dimension("ring")},
                    {"all-gather-implementation", for_each_dimension("ring")},
                    {"reduce-scatter-implementation", for_each_dimension("ring")},
                    {"all-to-all-implementation", for_each_dimension("direct")},
                    {"collective-optimization", "localBWAware"},
                    {"local-mem-bw", 1'000'000},
                    {"boost-mode", 0}};
  write("system.json", json_document(system));
  write("remote_memory.json", json_document(Json{{"memory-type", "NO_MEMORY_EXPANSION"}}));
}

}  // namespace

std::vector<std::string> export_step(const Study& study, const std::map<NameHash, Name>& names,
                                     int32_t world_size, const FileWriter& write) {
  const Graph& graph = study.graphs().front();
  Converter converter(study, graph, names);
  for (size_t p = 0; p < graph.programs().size(); ++p)
    write(fmt::format("chakra.{}.et", graph.programs()[p].rank.value), encode(converter.trace_of(p)));
  write_settings(study, graph, world_size, write);

  std::vector<std::string> warnings;
  if (std::ssize(graph.programs()) < world_size)
    warnings.push_back(fmt::format("only {} of {} ranks have this step, and ASTRA-sim needs a file for each",
                                   graph.programs().size(), world_size));
  if (converter.opaque_calls > 0)
    warnings.push_back(fmt::format("{} of unknown operation or peer became computation of the same length",
                                   counted(converter.opaque_calls, "call")));
  if (converter.sizeless_calls > 0)
    warnings.push_back(fmt::format("the size of {} is inferred from the time, and fits only this network.yml",
                                   counted(converter.sizeless_calls, "call")));
  return warnings;
}

}  // namespace lockstep::whatif::chakra
