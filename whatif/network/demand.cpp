#include "whatif/network/demand.h"

#include <bit>
#include <cmath>

namespace lockstep::whatif {

bool has_algorithms(Op op) { return synchronizes(op) || op == Op::kBroadcast || op == Op::kReduce; }

Demand demand_of(const Message& message, Algorithm algorithm) {
  const auto& [op, shape, size] = message;
  const double ranks = shape.ranks;
  const double nodes = shape.nodes;
  const double per_node = ranks / nodes;
  Demand demand;
  if (is_point_to_point(op)) {
    demand.hops[shape.level()] = 1;
    demand.bytes[shape.level()] = size;
    return demand;
  }
  if (!has_algorithms(op)) {
    demand.hops[shape.level()] = 1;
    demand.bytes = {size * (per_node - 1) / ranks, size * (ranks - per_node) / ranks};
    return demand;
  }

  // An all-reduce scatters and then gathers. A rank already has its own share, unless there is a root.
  const double passes = op == Op::kAllReduce ? 2 : 1;
  const bool has_root = op == Op::kBroadcast || op == Op::kReduce;
  const auto share = [has_root](double members) {
    return has_root && members > 1 ? 1 : (members - 1) / members;
  };
  const auto depth = [](double members) { return std::ceil(std::log2(members)); };
  switch (algorithm) {
    case Algorithm::kRing:
      demand = {{ranks - nodes, nodes - 1}, {per_node > 1 ? share(ranks) : 0, nodes > 1 ? share(ranks) : 0}};
      break;
    case Algorithm::kTree:
      // NCCL's: a chain within each node, and two binary trees between them that each carry half.
      demand = {{per_node - 1, depth(nodes)}, {per_node > 1 ? 1.0 : 0, nodes > 2 ? 1 : share(nodes)}};
      if (op != Op::kAllReduce) demand.bytes = {share(per_node), share(nodes)};
      break;
    case Algorithm::kHalvingDoubling:
      demand = {{depth(per_node), depth(nodes)}, {share(per_node), share(nodes)}};
      // The ranks beyond a power of two hand their whole buffer to a partner first.
      if (!std::has_single_bit(static_cast<uint32_t>(shape.ranks))) demand.bytes[shape.level()] += 1;
      break;
  }
  return {{passes * demand.hops.up, passes * demand.hops.out},
          {passes * size * demand.bytes.up, passes * size * demand.bytes.out / per_node}};
}

}  // namespace lockstep::whatif
