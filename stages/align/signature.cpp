#include "stages/align/signature.h"

#include <algorithm>
#include <map>

#include "core/algorithms.h"

namespace lockstep::align {
namespace {

constexpr size_t kMaxLanes = 32;
constexpr size_t kSamplesPerLane = 48;

// The first slot that the lane regularly serves. Gloo deals a group's calls to its threads by chance, so two
// lanes of one group serve different slots in any one step, and a rare call can upset a step's numbering.
uint64_t purpose_of(std::span<const size_t> calls, std::span<const Place> places) {
  std::map<std::pair<int32_t, uint64_t>, size_t> counts;
  size_t most = 0;
  for (const size_t call : calls) most = std::max(most, ++counts[{places[call].index, places[call].kind}]);
  const auto& [slot, count] =
      *std::ranges::find_if(counts, [most](const auto& entry) { return 4 * entry.second >= most; });
  return hash_combine(slot.second, slot.first);
}

}  // namespace

Signature make_signature(const timeline::Timeline& timeline, std::span<const Place> places,
                         std::span<const uint64_t> lanes) {
  std::map<uint64_t, std::vector<size_t>> calls_by_lane;
  for (size_t i = 0; i < timeline.calls.size(); ++i) {
    if (timeline.calls[i].timed && needs_group(timeline.calls[i])) calls_by_lane[lanes[i]].push_back(i);
  }
  // Of too many lanes, keep those that open last: gradients are reduced at the end of a step.
  if (calls_by_lane.size() > kMaxLanes) {
    std::vector<size_t> openings =
        project(calls_by_lane, [](const auto& lane) { return lane.second.front(); });
    std::ranges::sort(openings, std::greater());
    std::erase_if(calls_by_lane,
                  [&](const auto& lane) { return lane.second.front() <= openings[kMaxLanes]; });
  }

  Signature signature{.rank = timeline.rank, .whole = timeline.whole};
  signature.has_one_lane = calls_by_lane.size() == 1 && std::ranges::all_of(timeline.calls, needs_group);
  if (!calls_by_lane.empty()) signature.groups = timeline.groups;
  for (const auto& [id, calls] : calls_by_lane) {
    const timeline::Call& first = timeline.calls[calls.front()];
    Lane lane{.id = id, .purpose = purpose_of(calls, places), .backend = first.backend};

    // Only calls that may end together are evidence, and only within a capture do the clocks stay put.
    // Keeping the lowest keys is a random sample that all ranks agree on.
    std::vector<std::pair<uint64_t, Interval>> samples;
    for (const size_t i : calls) {
      const timeline::Call& call = timeline.calls[i];
      if (call.capture != first.capture || (!involves_all(call.op) && call.op != Op::kOther)) continue;
      if (call.observed && (call.step.valid() || timeline.steps.empty())) {
        samples.emplace_back(hash_combine(places[i].series, places[i].index, places[i].length), call.span);
      }
    }
    std::ranges::sort(samples);
    samples.resize(std::min(samples.size(), kSamplesPerLane));
    for (const auto& sample : samples) {
      lane.samples.push_back(sample.first);
      signature.spans.push_back(sample);
    }
    signature.lanes.push_back(std::move(lane));
  }
  std::ranges::sort(signature.spans);
  return signature;
}

}  // namespace lockstep::align
