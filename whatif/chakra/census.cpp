#include "whatif/chakra/census.h"

#include <nlohmann/json.hpp>

#include <map>

#include "core/algorithms.h"
#include "core/json_text.h"

namespace lockstep::whatif::chakra {

std::string render_census(const ExecutionTrace& trace) {
  using Json = nlohmann::ordered_json;
  Json metadata{{"version", trace.version}};
  for (const auto& [name, value] : trace.attributes) {
    std::visit(
        [&, &key = name]<class T>(const T& own) {
          if constexpr (!std::is_same_v<T, std::monostate>) metadata[key] = own;
        },
        value);
  }

  std::vector<uint64_t> ids = project(trace.nodes, &Node::id);
  std::ranges::sort(ids);
  std::map<std::string_view, std::map<std::string_view, uint64_t>> types;
  size_t dependencies = 0;
  size_t dangling = 0;
  for (const Node& node : trace.nodes) {
    ++types[name_of(node.type)]["nodes"];
    types[name_of(node.type)]["microseconds"] += node.duration_micros;
    for (const std::vector<uint64_t>* list : {&node.control_dependencies, &node.data_dependencies}) {
      dependencies += list->size();
      dangling +=
          std::ranges::count_if(*list, [&](uint64_t id) { return !std::ranges::binary_search(ids, id); });
    }
  }
  return json_document(Json{{"metadata", metadata},
                            {"nodes", ids.size()},
                            {"types", types},
                            {"dependencies", dependencies},
                            {"dangling_dependencies", dangling}});
}

}  // namespace lockstep::whatif::chakra
