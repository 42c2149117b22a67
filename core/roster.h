#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/ids.h"

namespace lockstep {

// The ranks of a run that have a trace, and their hosts. Every process knows all of it.
struct Roster {
  int32_t world_size = 0;
  std::map<TraceRank, std::string> hosts;  // empty text where the host is not known

  [[nodiscard]] int32_t size() const { return static_cast<int32_t>(hosts.size()); }
  [[nodiscard]] bool contains(TraceRank rank) const { return hosts.contains(rank); }
  [[nodiscard]] std::string_view host_of(TraceRank rank) const {
    const auto found = hosts.find(rank);
    return found == hosts.end() ? std::string_view() : found->second;
  }

  void serialize(auto& archive) { archive(world_size, hosts); }
};

}  // namespace lockstep
