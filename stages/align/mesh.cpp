#include "stages/align/mesh.h"

namespace lockstep::align {

std::vector<Group> mesh_groups(TraceRank rank, const RankSet& world) {
  const int32_t world_size = world.size();
  std::vector<int32_t> divisors;
  for (int32_t divisor = 1; divisor <= world_size; ++divisor) {
    if (world_size % divisor == 0) divisors.push_back(divisor);
  }
  const int32_t place = rank.value - world[0].value;
  std::vector<Group> groups;
  for (const int32_t stride : divisors) {
    for (const int32_t size : divisors) {
      if ((world_size / stride) % size != 0) continue;
      const int32_t first = rank.value - (((place / stride) % size) * stride);
      groups.push_back({.members = RankSet::strided(first, stride, size), .size = size});
    }
  }
  return groups;
}

}  // namespace lockstep::align
