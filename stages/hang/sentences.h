#pragma once

#include <span>
#include <string>

#include "stages/hang/findings.h"

// Puts the origins of a hang into words. `alike` are one or more of one kind.
namespace lockstep::hang {

// The first clause of a summary. `named` are the origins' culprits.
std::string tell_origins(const Hang& hang, std::span<const Origin> alike, const RankSet& named);

// Whether some of these idle ranks may only be waiting in a transfer that was not recorded.
bool may_include_victims(const Hang& hang, std::span<const Origin> alike);

// Those of the meeting's unheard ranks that have a record, or that have none. A rank may have one, and yet
// have said nothing of this call.
RankSet unheard_ranks(const WaitGraph& graph, const Meeting& meeting, bool with_record);

}  // namespace lockstep::hang
