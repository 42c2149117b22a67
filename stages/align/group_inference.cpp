#include "stages/align/group_inference.h"

#include <algorithm>
#include <map>
#include <optional>

#include "core/algorithms.h"
#include "stages/align/pair_fit.h"

namespace lockstep::align {
namespace {

constexpr size_t kWitnessLanes = 48;  // for each purpose
constexpr int32_t kPeersPerWitness = 8;
// A candidate that is too large pairs at least half of its members with strangers.
constexpr double kTolerableMisfits = 0.25;
constexpr double kScatterQuantile = 0.75;
constexpr double kAboutAsSteady = 1.8;

// Names a candidate in a way that holds across ranks: its size, and its place among the rank's of that size.
using Shape = std::pair<int32_t, int32_t>;

// The groups that a mesh of any shape gives: `size` ranks, `stride` apart.
std::vector<Group> regular_groups(TraceRank rank, int32_t world_size) {
  std::vector<int32_t> divisors;
  for (int32_t divisor = 1; divisor <= world_size; ++divisor) {
    if (world_size % divisor == 0) divisors.push_back(divisor);
  }
  std::vector<Group> groups;
  for (const int32_t stride : divisors) {
    for (const int32_t size : divisors) {
      if ((world_size / stride) % size != 0) continue;
      const int32_t first = rank.value - (((rank.value / stride) % size) * stride);
      groups.push_back({.members = RankSet::strided(first, stride, size), .size = size});
    }
  }
  return groups;
}

struct LaneOfRank {
  const Signature* signature;
  const Lane* lane;
};

std::map<Shape, Group> candidates_for(LaneOfRank subject, int32_t world_size) {
  const auto usable = [&](const Group& group) {
    return group.size > 1 && group.members.contains(subject.signature->rank) &&
           (group.backend == Backend::kEither || group.backend == subject.lane->backend);
  };
  std::vector<Group> groups = subject.signature->groups;
  if (std::ranges::none_of(groups, usable)) groups = regular_groups(subject.signature->rank, world_size);

  std::map<Shape, Group> candidates;
  for (Group& group : groups) {
    if (!usable(group)) continue;
    Shape shape{group.size, 0};
    while (candidates.contains(shape) && candidates[shape].members != group.members) ++shape.second;
    candidates.try_emplace(shape, std::move(group));
  }
  return candidates;
}

const Interval* find_span(const Signature& signature, uint64_t key) {
  const auto found =
      std::ranges::lower_bound(signature.spans, key, {}, [](const auto& span) { return span.first; });
  return found != signature.spans.end() && found->first == key ? &found->second : nullptr;
}

// What the pairs of ranks that a candidate implies say about it.
struct Evidence {
  std::vector<Nanos> scatters;
  size_t misfits = 0;  // pairs whose calls cannot be the same collectives

  void add(LaneOfRank witness, const Signature& peer) {
    std::vector<Sighting> sightings;
    for (const uint64_t key : witness.lane->samples) {
      if (const Interval* theirs = find_span(peer, key))
        sightings.push_back({*find_span(*witness.signature, key), *theirs});
    }
    if (sightings.empty()) {
      if (peer.whole && witness.signature->whole) ++misfits;
    } else if (const PairFit fit = fit_pair(std::move(sightings)); fit.is_causal()) {
      scatters.push_back(fit.scatter);
    } else {
      ++misfits;
    }
  }

  // Nothing if the candidate is ruled out, or untested.
  std::optional<Nanos> scatter() {
    const auto pairs = static_cast<double>(scatters.size() + misfits);
    if (scatters.empty() || static_cast<double>(misfits) > kTolerableMisfits * pairs) return std::nullopt;
    std::ranges::sort(scatters);
    return scatters[static_cast<size_t>(kScatterQuantile * static_cast<double>(scatters.size()))];
  }
};

class Inference {
 public:
  Inference(std::span<const Signature> by_rank, int32_t world_size)
      : signatures_(by_rank), world_size_(world_size) {}

  // For lanes with one purpose.
  [[nodiscard]] std::optional<Shape> choose(std::span<const LaneOfRank> lanes) const {
    std::map<Shape, Evidence> evidence;
    for (size_t i = 0; i < std::min(lanes.size(), kWitnessLanes); ++i) {
      const LaneOfRank witness = lanes[lanes.size() <= kWitnessLanes ? i : hash_combine(0, i) % lanes.size()];
      for (const auto& [shape, group] : candidates_for(witness, world_size_))
        test(witness, group, evidence[shape]);
    }
    // With no choice, the matcher's own checks decide.
    if (evidence.size() == 1) return evidence.begin()->first;

    std::vector<std::pair<Shape, Nanos>> plausible;
    Nanos best = Nanos::max();
    for (auto& [shape, pairs] : evidence) {
      if (const auto scatter = pairs.scatter())
        best = std::min(best, plausible.emplace_back(shape, *scatter).second);
    }
    std::erase_if(plausible, [best](const auto& candidate) {
      return as_double(candidate.second - kEndResolution) > kAboutAsSteady * as_double(best);
    });
    if (plausible.empty()) return std::nullopt;
    return std::ranges::min(
               plausible, {},
               [](const auto& candidate) { return std::pair(-candidate.first.first, candidate.second); })
        .first;
  }

 private:
  void test(LaneOfRank witness, const Group& group, Evidence& evidence) const {
    if (witness.lane->samples.empty()) return;
    // From a random start, in steps that reach every part of a large group, whatever its inner strides.
    constexpr uint64_t kPrimeStep = 2'654'435'761;
    const uint64_t start = hash_combine(0, witness.signature->rank.value) % group.size;
    int32_t tested = 0;
    for (int32_t i = 0; i < group.size && tested < kPeersPerWitness; ++i) {
      const auto position = static_cast<int32_t>((start + (i * kPrimeStep)) % group.size);
      const Signature* peer = signature_of(group.members[position]);
      if (peer == nullptr || peer == witness.signature) continue;
      evidence.add(witness, *peer);
      ++tested;
    }
  }

  [[nodiscard]] const Signature* signature_of(TraceRank rank) const {
    const auto found = std::ranges::lower_bound(signatures_, rank, {}, &Signature::rank);
    return found != signatures_.end() && found->rank == rank ? &*found : nullptr;
  }

  std::span<const Signature> signatures_;
  int32_t world_size_;
};

}  // namespace

std::vector<LaneGroup> infer_groups(std::vector<Signature> signatures, const Roster& roster) {
  std::ranges::sort(signatures, {}, &Signature::rank);
  std::map<uint64_t, std::vector<LaneOfRank>> by_purpose;
  for (const Signature& signature : signatures) {
    for (const Lane& lane : signature.lanes) by_purpose[lane.purpose].push_back({&signature, &lane});
  }

  const Inference inference(signatures, roster.world_size);
  std::vector<LaneGroup> assignments;
  for (const auto& [purpose, lanes] : by_purpose) {
    const std::optional<Shape> shape = inference.choose(lanes);
    if (!shape) continue;
    for (const LaneOfRank subject : lanes) {
      const std::map<Shape, Group> candidates = candidates_for(subject, roster.world_size);
      if (const auto chosen = candidates.find(*shape); chosen != candidates.end()) {
        assignments.push_back({subject.signature->rank, subject.lane->id, chosen->second});
      }
    }
  }
  return assignments;
}

}  // namespace lockstep::align
