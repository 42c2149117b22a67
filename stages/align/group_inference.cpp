#include "stages/align/group_inference.h"

#include <algorithm>
#include <map>
#include <optional>

#include "stages/align/candidates.h"
#include "stages/align/pair_fit.h"

namespace lockstep::align {
namespace {

constexpr double kAboutAsSteady = 1.8;
// How many times closer ends are than starts, if a collective held them. An uneven all-to-all does so
// loosely.
constexpr double kBinding = 1.5;
constexpr double kFirmlyBinding = 8;
constexpr size_t kGlooThreads = 2;

// The lanes of all ranks that do one job.
struct Purpose {
  std::vector<LaneOfRank> lanes;
  std::vector<Fit> fits;
  std::optional<Shape> steadiest;  // the largest candidate whose ends are about as steady as any's
};

std::optional<Shape> largest(std::span<const Fit> fits) {
  if (fits.empty()) return std::nullopt;
  const auto order = [](const Fit& fit) { return std::pair(-fit.shape.size, fit.end_scatter); };
  return std::ranges::min(fits, {}, order).shape;
}

std::optional<Shape> steadiest(std::vector<Fit> fits) {
  if (fits.empty()) return std::nullopt;
  // Ranks that start together end together in any group, so they set no standard for ranks that do not.
  const auto order = [](const Fit& fit) {
    const double binding = ratio(fit.start_scatter, fit.end_scatter + kEndResolution);
    return std::tuple(binding < kFirmlyBinding, binding < kBinding, fit.end_scatter);
  };
  const Nanos best = std::ranges::min(fits, {}, order).end_scatter;
  std::erase_if(fits, [best](const Fit& fit) {
    return as_double(fit.end_scatter - kEndResolution) > kAboutAsSteady * as_double(best);
  });
  return largest(fits);
}

// Decides for one purpose, in the light of what the other lanes of one of its ranks seem to serve.
class Chooser {
 public:
  Chooser(const Purpose& purpose, const std::map<uint64_t, Purpose>& purposes, const Roster& roster)
      : purpose_(purpose), subject_(purpose.lanes.front()), candidates_(candidates_for(subject_, roster)) {
    for (const Lane& lane : subject_.signature->lanes) {
      const std::optional<Shape> shape = purposes.at(lane.purpose).steadiest;
      if (lane.purpose == subject_.lane->purpose || lane.backend != subject_.lane->backend) continue;
      if (shape && candidates_.contains(*shape)) others_.emplace_back(&lane, &candidates_.at(*shape));
    }
  }

  [[nodiscard]] std::optional<Shape> choose() const {
    std::vector<Fit> fits = purpose_.fits;
    std::erase_if(fits, [this](const Fit& fit) {
      return !candidates_.contains(fit.shape) || breaks_thread_order(fit);
    });
    const std::optional<Shape> steady = steadiest(fits);
    if (!steady) return purpose_.steadiest;
    std::erase_if(fits, [&](const Fit& fit) {
      return fit.shape != steady && !holds_despite_scatter(fit, candidates_.at(*steady));
    });
    return largest(fits);
  }

 private:
  // Gloo starts a group's two worker threads when the group is made, and a rank declares its groups in that
  // order. So a thread can only serve the group that the threads before it have reached, or a later one.
  [[nodiscard]] bool breaks_thread_order(const Fit& fit) const {
    if (subject_.lane->backend != Backend::kHost || subject_.signature->groups.empty()) return false;
    std::vector<const RankSet*> threads;
    for (const Group& group : subject_.signature->groups)
      threads.insert(threads.end(), kGlooThreads, &group.members);

    auto next = threads.begin();
    const auto take = [&](const Group& group) {
      next = std::find_if(next, threads.end(),
                          [&](const RankSet* members) { return *members == group.members; });
      if (next == threads.end()) return false;
      ++next;
      return true;
    };
    for (const auto& [lane, group] : others_) {
      if (lane->id < subject_.lane->id) take(*group);
    }
    return !take(candidates_.at(fit.shape));
  }

  // Ends are steadier within a host than across hosts, so a part of the true group can outshine it. The
  // larger group is right if it is all that could hold the job together, or if its ranks end much closer
  // together than they start, in all of its parts. Sibling data groups do that too, but only because a tensor
  // group ties them.
  [[nodiscard]] bool holds_despite_scatter(const Fit& fit, const Group& steady) const {
    const Group& group = candidates_.at(fit.shape);
    if (steady.members.count_shared(group.members) < steady.size) return false;
    if (subject_.signature->has_one_lane) return true;
    const auto ties_siblings = [&](const auto& other) {
      const Group& theirs = *other.second;
      return theirs.size < group.size && theirs.members != steady.members &&
             theirs.members.count_shared(group.members) > 1;
    };
    const auto is_loose_part = [&](const Fit& part) {
      const auto members = candidates_.find(part.shape);
      return 2 * (part.end_scatter - kTimestampJitter) > part.start_scatter && members != candidates_.end() &&
             members->second.members.count_shared(group.members) == part.shape.size;
    };
    return 2 * fit.end_scatter < fit.start_scatter && std::ranges::none_of(purpose_.fits, is_loose_part) &&
           std::ranges::none_of(others_, ties_siblings);
  }

  const Purpose& purpose_;
  LaneOfRank subject_;
  std::map<Shape, Group> candidates_;
  std::vector<std::pair<const Lane*, const Group*>> others_;
};

}  // namespace

std::vector<LaneGroup> infer_groups(std::vector<Signature> signatures, const Roster& roster) {
  std::ranges::sort(signatures, {}, &Signature::rank);
  std::map<uint64_t, Purpose> purposes;
  for (const Signature& signature : signatures) {
    for (const Lane& lane : signature.lanes) purposes[lane.purpose].lanes.push_back({&signature, &lane});
  }
  for (auto& [key, purpose] : purposes) {
    purpose.fits = fit_candidates(purpose.lanes, signatures, roster);
    purpose.steadiest = steadiest(purpose.fits);
  }

  std::vector<LaneGroup> assignments;
  for (const auto& [key, purpose] : purposes) {
    const std::optional<Shape> shape = Chooser(purpose, purposes, roster).choose();
    if (!shape) continue;
    for (const LaneOfRank subject : purpose.lanes) {
      const std::map<Shape, Group> candidates = candidates_for(subject, roster);
      if (const auto chosen = candidates.find(*shape); chosen != candidates.end()) {
        assignments.push_back({subject.signature->rank, subject.lane->id, chosen->second});
      }
    }
  }
  return assignments;
}

}  // namespace lockstep::align
