#pragma once

#include <vector>

#include "stages/align/series.h"
#include "stages/timeline/timeline.h"

// What a rank tells the root about the calls that name no group, in a size that does not grow with the trace.
namespace lockstep::align {

// Calls that name no group, but ran on one stream or worker thread, and so are taken to share a group.
struct Lane {
  uint64_t id = 0;
  uint64_t purpose = 0;  // the same for the lanes that do the same job on other ranks
  Backend backend = Backend::kDevice;
  std::vector<uint64_t> samples;  // keys of Signature::spans

  void serialize(auto& archive) { archive(id, purpose, backend, samples); }
};

struct Signature {
  TraceRank rank;
  bool whole = true;
  bool has_one_lane = false;  // and makes no other calls
  std::vector<Group> groups;  // as declared
  std::vector<Lane> lanes;    // in order of id
  // Sampled calls, sorted by a key that is the same on every rank that runs the same program.
  std::vector<std::pair<uint64_t, Interval>> spans;

  void serialize(auto& archive) { archive(rank, whole, has_one_lane, groups, lanes, spans); }
};

// `places` count the calls by the groups that they name, and `lanes` give each call's lane.
Signature make_signature(const timeline::Timeline& timeline, std::span<const Place> places,
                         std::span<const uint64_t> lanes);

// A call's job within its step, which is the same in every step.
inline uint64_t slot_of(const Place& place) { return hash_combine(place.kind, place.index); }

inline bool needs_group(const timeline::Call& call) {
  return call.group == kNoGroup && !is_point_to_point(call.op);
}

}  // namespace lockstep::align
