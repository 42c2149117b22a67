#pragma once

#include <span>

#include "core/roster.h"
#include "stages/diagnose/profile.h"

// Decides which ranks should do the same work, and so may be compared.
//
// They are those that use the same operations about as often, in the same stage of a pipeline. The middle
// stages of a pipeline can make exactly the same calls, so a stage is a position among the ranks that pass
// messages to one another. Where the traces name no peers, it is the ranks that collectives tie together,
// leaving out the groups that reach across stages.
namespace lockstep::diagnose {

// Sets each rank's role, stage and replica. Replicas have their own requests and keep their own pace.
// `ranks` are in order.
void assign_roles(std::span<RankProfile> ranks, const Roster& roster);

}  // namespace lockstep::diagnose
