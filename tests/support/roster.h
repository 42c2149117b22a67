#pragma once

#include <span>

#include "core/roster.h"
#include "stages/timeline/timeline.h"

namespace lockstep::testing {

// With no hosts known.
inline Roster roster_of(std::span<const timeline::Timeline> timelines) {
  Roster roster{.world_size = static_cast<int32_t>(timelines.size())};
  for (const timeline::Timeline& timeline : timelines) roster.hosts[timeline.rank];
  return roster;
}

}  // namespace lockstep::testing
