#pragma once

#include <string>
#include <vector>

#include "core/results.h"
#include "core/roster.h"
#include "live/counters/history.h"

namespace lockstep::live {

// A link that stands out, whether or not the job suffers from it.
struct SlowLink {
  RankSet ranks;  // those behind it
  double confidence = 0;
  double excess_share = 0;  // of the time in calls, which a healthy link would save
  std::string symptom;
  std::string evidence;  // a JSON object
};

// A job may compute for this long between two uses of a link.
constexpr Nanos kLongestIdleLink = 60s;

// More slow links than this, among `count` ranks or hosts, are the fabric's fault and nobody's in particular.
constexpr size_t most_slow_links(size_t count) { return std::clamp<size_t>(count / 4, 1, 8); }

// From the ranks' TCP connections to each other.
std::vector<SlowLink> find_slow_paths(const JobHistory& job, const Roster& roster, Nanos now);
// From the hosts' ports, which is all that there is to see of RDMA.
std::vector<SlowLink> find_slow_ports(const JobHistory& job, const Roster& roster, Nanos now);

}  // namespace lockstep::live
