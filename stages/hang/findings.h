#pragma once

#include "core/roster.h"
#include "stages/hang/origins.h"
#include "stages/hang/waiting_time.h"

namespace lockstep::hang {

// What shows that the job is hung.
enum class Proof : uint8_t { kStandstill, kOverdue, kTimeout };
constexpr auto spellings(Proof) { return spelled("standstill", "overdue", "timeout"); }

struct Hang {
  const WaitGraph& graph;
  const WaitingTime& time;
  const Roster& roster;
  Proof proof = Proof::kStandstill;
  bool hides_transfers = false;
  bool at_rest = true;          // false if ranks away from the origins may still be running
  bool looks_ordinary = false;  // see is_ordinary_moment()
};

// One finding for each kind of origin. Each waiting rank's time is charged to the origin nearest to it,
// or to the first if the records do not lead to any.
std::vector<Finding> describe_origins(const Hang& hang, std::span<const Origin> origins);

// For a timeout that the records say nothing more about.
Finding describe_bare_timeout(Nanos waited);

}  // namespace lockstep::hang
