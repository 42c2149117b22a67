#include "stages/hang/channels.h"

#include <map>

#include "core/algorithms.h"

namespace lockstep::hang {
namespace {

// Groups that serve one purpose for different ranks, such as the tensor groups: by description and local id.
using FamilyKey = std::pair<std::string, int32_t>;

struct JobGroup {
  Group group;
  FamilyKey family;
  bool declared = false;
  bool has_transfers = false;
  bool has_pending = false;
  std::vector<TraceRank> named_by;
};
using JobGroups = std::map<std::string, JobGroup>;

struct Family {
  std::vector<const JobGroup*> siblings;
  size_t largest = 0;
  size_t smallest = SIZE_MAX;
};

JobGroups collect_groups(std::span<const Standing> standings) {
  JobGroups groups;
  for (const Standing& standing : standings) {
    for (const RecordedGroup& recorded : standing.groups) {
      JobGroup& known = groups[recorded.group.name];
      if (known.named_by.empty() || (!known.declared && !recorded.group.members.empty())) {
        known.group = recorded.group;
        known.family = {recorded.group.description, recorded.local_id};
        known.declared = !recorded.group.members.empty();
      }
      if (recorded.group.backend != Backend::kEither) known.group.backend = recorded.group.backend;
      known.has_transfers = known.has_transfers || recorded.has_transfers;
      known.named_by.push_back(standing.rank);
    }
    for (const Lane& lane : standing.lanes) {
      if (lane.finished < lane.entered) groups[standing.groups[lane.group].group.name].has_pending = true;
    }
  }
  return groups;
}

// Of the groups whose members are inferred.
std::map<FamilyKey, Family> collect_families(const JobGroups& groups) {
  std::map<FamilyKey, Family> families;
  for (const auto& [name, group] : groups) {
    if (group.declared || name == kWorldGroup) continue;
    Family& family = families[group.family];
    family.siblings.push_back(&group);
    family.largest = std::max(family.largest, group.named_by.size());
    family.smallest = std::min(family.smallest, group.named_by.size());
  }
  return families;
}

class Joiner {
 public:
  Joiner(std::span<const Standing> standings, int32_t world_size)
      : standings_(standings), by_rank_(world_size), groups_(collect_groups(standings)) {
    for (const Standing& standing : standings) by_rank_[standing.rank.index()] = &standing;
    families_ = collect_families(groups_);
    for (auto& [name, known] : groups_) {
      if (known.declared) continue;
      known.declared = name == kWorldGroup;
      known.group.members = known.declared ? RankSet::strided(0, 1, world_size) : RankSet(known.named_by);
      known.group.size = known.group.members.size();
    }
  }

  std::vector<Channel> join() && {
    for (const Standing& standing : standings_) {
      for (const Lane& lane : standing.lanes) add_lane(standing, lane);
    }
    std::vector<Channel> channels;
    for (auto& [key, channel] : channels_) {
      const auto& [name, traffic, from, to] = key;
      const JobGroup& known = groups_.at(name);
      if (traffic == Traffic::kSends) {
        channel.group.members = RankSet({from, to});
        seat_the_rest(channel);
      } else if (!known.declared) {
        if (known.has_pending || is_short(known)) channel.unheard = unplaced_for(known);
      } else if (traffic == Traffic::kCollectives) {
        seat_the_rest(channel);
      } else {
        channel.unheard = quiet_among(channel.group.members.to_vector());
      }
      if (traffic != Traffic::kCollectives) align(channel);
      channels.push_back(std::move(channel));
    }
    return channels;
  }

 private:
  [[nodiscard]] const Standing* standing_of(TraceRank rank) const {
    return rank.index() < by_rank_.size() ? by_rank_[rank.index()] : nullptr;
  }

  void add_lane(const Standing& standing, const Lane& lane) {
    const RecordedGroup& recorded = standing.groups[lane.group];
    const JobGroup& known = groups_.at(recorded.group.name);
    // A counter with no entry to explain it may be counting transfers.
    if (lane.calls.empty() && known.has_transfers && !recorded.has_transfers) return;

    Traffic traffic = lane.traffic;
    TraceRank from = kNoRank;
    TraceRank to = kNoRank;
    if (traffic == Traffic::kSends || traffic == Traffic::kReceives) {
      const TraceRank peer = known.group.members[lane.peer];
      if (peer == standing.rank) return;
      if (peer != kNoRank)
        std::tie(from, to) =
            traffic == Traffic::kSends ? std::pair(standing.rank, peer) : std::pair(peer, standing.rank);
      traffic = peer == kNoRank ? Traffic::kUnaddressed : Traffic::kSends;
    }
    const auto [entry, added] = channels_.try_emplace({recorded.group.name, traffic, from, to});
    if (added) entry->second = {.group = known.group, .traffic = traffic, .declared = known.declared};
    entry->second.seats.push_back({&standing, &lane});
  }

  void seat_the_rest(Channel& channel) const {
    const RankSet seated(project(channel.seats, &Seat::rank));
    std::vector<TraceRank> unheard;
    for (const TraceRank member : channel.group.members.to_vector()) {
      if (seated.contains(member) || member.index() >= by_rank_.size()) continue;
      if (const Standing* standing = standing_of(member)) {
        channel.seats.push_back({standing});
      } else {
        unheard.push_back(member);
      }
    }
    std::ranges::sort(channel.seats, {}, &Seat::rank);
    channel.unheard = RankSet(std::move(unheard));
  }

  // Unless both ends have counted from the start, the first pending send meets the first pending receive.
  static void align(Channel& channel) {
    channel.aligned =
        channel.traffic == Traffic::kSends && std::ranges::all_of(channel.seats, [](const Seat& seat) {
          return seat.lane != nullptr && seat.lane->counts_from_start;
        });
    if (channel.aligned) return;
    for (Seat& seat : channel.seats) seat.shift = seat.finished();
  }

  [[nodiscard]] RankSet quiet_among(std::vector<TraceRank> ranks) const {
    std::erase_if(ranks, [&](TraceRank rank) {
      const Standing* standing = standing_of(rank);
      return rank.index() >= by_rank_.size() || (standing != nullptr && standing->pending_calls > 0);
    });
    return RankSet(std::move(ranks));
  }

  [[nodiscard]] bool is_short(const JobGroup& known) const {
    return known.named_by.size() < std::max<size_t>(2, families_.at(known.family).largest);
  }

  RankSet unplaced_for(const JobGroup& known) {
    const Family& family = families_.at(known.family);
    if (!is_short(known) && family.smallest < family.largest) return {};  // they belong to the short ones
    const auto [entry, added] = unplaced_.try_emplace(known.family);
    if (!added) return entry->second;

    std::vector<bool> placed(by_rank_.size());
    for (const JobGroup* sibling : family.siblings) {
      for (const TraceRank rank : sibling->named_by) placed[rank.index()] = true;
    }
    std::vector<TraceRank> ranks;
    for (size_t rank = 0; rank < placed.size(); ++rank) {
      if (!placed[rank]) ranks.push_back(TraceRank::at(rank));
    }
    return entry->second = quiet_among(std::move(ranks));
  }

  std::span<const Standing> standings_;
  std::vector<const Standing*> by_rank_;
  JobGroups groups_;
  std::map<FamilyKey, Family> families_;
  std::map<FamilyKey, RankSet> unplaced_;
  std::map<std::tuple<std::string, Traffic, TraceRank, TraceRank>, Channel> channels_;
};

}  // namespace

std::vector<Channel> join_lanes(std::span<const Standing> standings, int32_t world_size) {
  return Joiner(standings, world_size).join();
}

int32_t least_world_size(std::span<const Standing> standings) {
  const JobGroups groups = collect_groups(standings);
  size_t size = standings.empty() ? 0 : standings.back().rank.index() + 1;
  for (const auto& [name, known] : groups) {
    if (!known.declared && known.has_pending) size = std::max<size_t>(size, 2);
  }
  for (const auto& [key, family] : collect_families(groups)) {
    const auto lacks_members = [&family](const JobGroup* sibling) {
      return (sibling->has_pending || sibling->named_by.size() == 1) &&
             sibling->named_by.size() < family.largest;
    };
    // Without a local id, groups of one description need not be siblings.
    if (key.second >= 0 && std::ranges::any_of(family.siblings, lacks_members))
      size = std::max(size, family.siblings.size() * family.largest);
  }
  return static_cast<int32_t>(std::min<size_t>(size, kMaxRanks));
}

}  // namespace lockstep::hang
