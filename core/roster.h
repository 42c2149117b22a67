#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/rank_set.h"

namespace lockstep {

// The ranks of a run that have a trace, and their hosts. Every process knows all of it.
struct Roster {
  int32_t world_size = 0;
  std::map<TraceRank, std::string> hosts;    // empty text where the host is not known
  std::map<TraceRank, DeviceIndex> devices;  // those that are known
  // If the run is several replicas that each count their ranks from 0, how many ranks each has; otherwise 0.
  int32_t replica_size = 0;

  [[nodiscard]] int32_t size() const { return static_cast<int32_t>(hosts.size()); }
  [[nodiscard]] bool contains(TraceRank rank) const { return hosts.contains(rank); }
  [[nodiscard]] std::string_view host_of(TraceRank rank) const {
    const auto found = hosts.find(rank);
    return found == hosts.end() ? std::string_view() : found->second;
  }

  [[nodiscard]] DeviceIndex device_of(TraceRank rank) const {
    const auto found = devices.find(rank);
    return found == devices.end() ? kNoDevice : found->second;
  }
  [[nodiscard]] int32_t replica_of(TraceRank rank) const {
    return replica_size == 0 ? 0 : rank.value / replica_size;
  }
  // The ranks that it can share a group with.
  [[nodiscard]] RankSet world_of(TraceRank rank) const {
    return RankSet::strided(int64_t{replica_of(rank)} * replica_size, 1,
                            replica_size == 0 ? world_size : replica_size);
  }
  void serialize(auto& archive) { archive(world_size, hosts, devices, replica_size); }
};

}  // namespace lockstep
