#pragma once

#include <map>
#include <set>
#include <span>

#include "stages/hang/channels.h"

// How long a call has been pending, at least.
//
// A dump does not say when it was taken, only that this was no earlier than the latest time in it. Other
// ranks' times raise that bound, but their clocks may be off. So they count only as far as two readings
// agree: the clocks as they are, and the clocks shifted so that the ranks made their last common calls
// together.
namespace lockstep::hang {

class WaitingTime {
 public:
  WaitingTime(std::span<const Standing> standings, std::span<const Channel> channels);

  // Holds whenever the dumps were taken.
  [[nodiscard]] static Nanos by_own_record(const Standing& standing, const RecordedCall& call);
  // Holds if nothing moved between the dumps.
  [[nodiscard]] Nanos by_all_records(const Standing& standing, const RecordedCall& call) const;
  // The same for the time since the rank's last call.
  [[nodiscard]] Nanos since_last_call(const Standing& standing) const;
  // Whether the rank was dumped after all that the others' records show, by both readings of the clocks.
  [[nodiscard]] bool is_latest(const Standing& standing) const { return latest_.contains(standing.rank); }

 private:
  std::set<TraceRank> latest_;
  std::map<TraceRank, Nanos> now_;  // on each rank's clock
};

// Whether a wait of this length is more than a running job would explain.
bool is_overdue(Nanos waited, const Standing& standing, const KeptCall& call);

}  // namespace lockstep::hang
