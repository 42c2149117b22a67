#pragma once

#include <string>
#include <vector>

#include "core/roster.h"
#include "core/workload.h"
#include "whatif/network/demand.h"

namespace lockstep::whatif {

// Which node each rank is on.
class Seating {
 public:
  // Ranks fill nodes of that size in order.
  explicit Seating(int32_t node_size) : node_size_(node_size) {}
  // By the hosts, as far as they are known.
  Seating(const Roster& roster, const Workload& card);

  [[nodiscard]] Shape shape_of(const RankSet& members) const;
  // The most ranks on one node.
  [[nodiscard]] int32_t node_size() const { return node_size_; }
  // Empty if nothing had to be assumed.
  [[nodiscard]] const std::string& assumption() const { return assumption_; }

 private:
  int32_t node_size_ = 1;
  std::vector<int32_t> nodes_;  // by rank; empty if they fill nodes in order
  std::string assumption_;
};

}  // namespace lockstep::whatif
