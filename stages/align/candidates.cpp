#include "stages/align/candidates.h"

#include <algorithm>

#include "stages/align/mesh.h"
#include "stages/align/pair_fit.h"

namespace lockstep::align {
namespace {

constexpr size_t kWitnessLanes = 48;
constexpr int32_t kPeersPerWitness = 8;
// A candidate that is too large pairs each member with strangers at least half of the time.
constexpr double kTolerableMisfits = 0.25;

const Interval* find_span(const Signature& signature, uint64_t key) {
  const auto found =
      std::ranges::lower_bound(signature.spans, key, {}, [](const auto& span) { return span.first; });
  return found != signature.spans.end() && found->first == key ? &found->second : nullptr;
}

Nanos upper_quartile(std::vector<Nanos> values) {
  std::ranges::sort(values);
  return values[3 * values.size() / 4];
}

struct Evidence {
  std::vector<Nanos> end_scatters;
  std::vector<Nanos> start_scatters;
  size_t misfits = 0;  // pairs with no call in common, or whose calls cannot be the same collectives

  void add(LaneOfRank witness, const Signature& peer) {
    std::vector<Sighting> sightings;
    for (const Lane& lane : witness.signature->lanes) {
      if (lane.purpose != witness.lane->purpose) continue;
      for (const uint64_t key : lane.samples) {
        const Interval* theirs = find_span(peer, key);
        if (theirs != nullptr) sightings.push_back({*find_span(*witness.signature, key), *theirs});
      }
    }
    if (sightings.empty()) {
      if (peer.whole && witness.signature->whole) ++misfits;
    } else if (const PairFit fit = fit_pair(std::move(sightings)); fit.is_causal()) {
      end_scatters.push_back(fit.scatter);
      start_scatters.push_back(fit.start_scatter);
    } else {
      ++misfits;
    }
  }

  [[nodiscard]] bool is_plausible() const {
    return !end_scatters.empty() &&
           static_cast<double>(misfits) <=
               kTolerableMisfits * static_cast<double>(end_scatters.size() + misfits);
  }
};

void test(LaneOfRank witness, const Group& group, std::span<const Signature> signatures, Evidence& evidence) {
  if (witness.lane->samples.empty()) return;
  // From a random start, in steps that reach every part of a large group, whatever its inner strides.
  constexpr uint64_t kPrimeStep = 2'654'435'761;
  const uint64_t start = hash_combine(0, witness.signature->rank.value) % group.size;
  int32_t tested = 0;
  for (int32_t i = 0; i < group.size && tested < kPeersPerWitness; ++i) {
    const TraceRank rank = group.members[static_cast<int32_t>((start + (i * kPrimeStep)) % group.size)];
    const auto peer = std::ranges::lower_bound(signatures, rank, {}, &Signature::rank);
    if (peer == signatures.end() || peer->rank != rank || rank == witness.signature->rank) continue;
    evidence.add(witness, *peer);
    ++tested;
  }
}

}  // namespace

std::map<Shape, Group> candidates_for(LaneOfRank subject, const Roster& roster) {
  const auto usable = [&](const Group& group) {
    return group.size > 1 && group.members.contains(subject.signature->rank) &&
           (group.backend == Backend::kEither || group.backend == subject.lane->backend);
  };
  std::vector<Group> groups = subject.signature->groups;
  if (std::ranges::none_of(groups, usable))
    groups = mesh_groups(subject.signature->rank, roster.world_of(subject.signature->rank));

  std::map<Shape, Group> candidates;
  for (Group& group : groups) {
    if (!usable(group)) continue;
    Shape shape{group.size, 0};
    while (candidates.contains(shape) && candidates[shape].members != group.members) ++shape.ordinal;
    candidates.try_emplace(shape, std::move(group));
  }
  return candidates;
}

std::vector<Fit> fit_candidates(std::span<const LaneOfRank> lanes, std::span<const Signature> signatures,
                                const Roster& roster) {
  std::map<Shape, Evidence> evidence;
  for (size_t i = 0; i < std::min(lanes.size(), kWitnessLanes); ++i) {
    const LaneOfRank witness = lanes[lanes.size() <= kWitnessLanes ? i : hash_combine(0, i) % lanes.size()];
    for (const auto& [shape, group] : candidates_for(witness, roster)) {
      test(witness, group, signatures, evidence[shape]);
    }
  }
  // With no choice to make, the matcher's own checks decide.
  if (evidence.size() == 1) return {{.shape = evidence.begin()->first}};

  std::vector<Fit> fits;
  for (const auto& [shape, pairs] : evidence) {
    if (!pairs.is_plausible()) continue;
    fits.push_back({shape, upper_quartile(pairs.end_scatters), upper_quartile(pairs.start_scatters)});
  }
  return fits;
}

}  // namespace lockstep::align
