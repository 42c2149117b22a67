#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/exchange.h"
#include "core/results.h"
#include "core/roster.h"
#include "stages/timeline/timeline.h"

namespace lockstep::align {

// The name of the groups that stand for two ranks that exchange messages.
constexpr std::string_view kPairName = "send/recv";

struct Grouping {
  std::vector<std::vector<GroupKey>> of_calls;  // by timeline and call; kNoGroup where none was found
  std::map<GroupKey, GroupRow> groups;          // those that these calls use
};

// Collective. Gives each call of this process's timelines the group that it names, or else the one inferred.
Grouping group_calls(const Team& team, const Roster& roster, std::span<const timeline::Timeline> timelines);

// Ranks can describe one group differently. This keeps the same account whichever order they come in.
void keep_group(std::map<GroupKey, GroupRow>& groups, const GroupRow& row);

}  // namespace lockstep::align
