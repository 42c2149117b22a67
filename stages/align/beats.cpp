#include "stages/align/beats.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <queue>

#include "core/algorithms.h"
#include "core/statistics.h"
#include "stages/align/series.h"

namespace lockstep::align {
namespace {

using timeline::Call;
using timeline::Timeline;

constexpr size_t kMaxChannels = 6;
constexpr size_t kMaxNeighbours = 12;
constexpr size_t kGapsCompared = 48;

// The root holds the beats of all ranks.
size_t beats_per_channel(const Roster& roster) {
  return std::clamp<size_t>((size_t{1} << 20) / std::max(1, roster.size()), 128, 4096);
}

// The nearest lower member of each group that the rank declares, or else of each that a mesh could give it.
std::vector<TraceRank> neighbours_of(const Timeline& timeline, const Roster& roster) {
  std::vector<int32_t> strides{1};
  for (const Group& group : timeline.groups) {
    if (group.members.size() > 1) strides.push_back(group.members[1].value - group.members[0].value);
  }
  for (int32_t stride = 2; timeline.groups.empty() && stride <= timeline.rank.value; ++stride) {
    if (roster.world_size % stride == 0) strides.push_back(stride);
  }
  strides.push_back(2);  // in case the next rank has no trace
  sort_unique(strides);
  strides.resize(std::min(strides.size(), kMaxNeighbours));

  std::vector<TraceRank> neighbours =
      project(strides, [&](int32_t stride) { return TraceRank(timeline.rank.value - stride); });
  std::erase_if(neighbours, [&](TraceRank rank) {
    return !roster.contains(rank) || roster.replica_of(rank) != roster.replica_of(timeline.rank);
  });
  return neighbours;
}

std::optional<Channel> channel_of(const Call& call, TraceRank rank) {
  if (call.peer != kNoRank) {
    const auto [low, high] = std::minmax(rank, call.peer);
    return Channel{.id = hash_combine(kind_of(call), low.value, high.value), .is_named = true};
  }
  if (!involves_all(call.op) && call.op != Op::kOther) return std::nullopt;
  if (call.group != kNoGroup) return Channel{.id = call.group.value, .is_named = true};
  // Without steps, sizes may follow the requests being served.
  return Channel{.id = call.step.valid() ? kind_of(call) : hash_text(name_of(call.op))};
}

std::vector<Channel> channels_of(std::span<const Call> calls, const Timeline& timeline, size_t most_beats) {
  const bool has_steps = !timeline.steps.empty();
  std::map<uint64_t, Channel> by_id;
  for (const Call& call : calls) {
    const std::optional<Channel> empty = channel_of(call, timeline.rank);
    if (!empty || (has_steps && !call.step.valid())) continue;
    Channel& channel = by_id.try_emplace(empty->id, *empty).first->second;
    const int32_t number = has_steps ? call.step.number : static_cast<int32_t>(channel.calls);
    ++channel.calls;
    channel.on_host = call.backend == Backend::kHost;
    if (!channel.beats.empty() && channel.beats.back().number == number) channel.beats.pop_back();
    if (!call.timed || channel.beats.size() >= most_beats) continue;
    channel.beats.push_back({call.span.end, call.peer == kNoRank ? call.sequence : -1, number});
  }

  std::vector<Channel> channels = project(by_id, [](const auto& entry) { return entry.second; });
  std::erase_if(channels, [](const Channel& channel) { return channel.beats.empty(); });
  for (Channel& channel : channels) std::ranges::stable_sort(channel.beats, {}, &Beat::number);
  std::ranges::stable_sort(channels, std::greater(),
                           [](const Channel& channel) { return std::pair(channel.is_named, channel.calls); });
  channels.resize(std::min(channels.size(), kMaxChannels));
  return channels;
}

struct Link {
  size_t from = 0;
  size_t to = 0;
  Shift shift;  // from `to` to `from`
};

std::vector<Link> link_rhythms(std::span<const Rhythm> rhythms, ShiftFinder find) {
  std::vector<Link> links;
  const auto compare = [&](size_t from, size_t to, const Channel& channel) {
    const auto shared = std::ranges::find(rhythms[from].channels, channel.id, &Channel::id);
    if (shared == rhythms[from].channels.end()) return;
    if (const std::optional<Shift> shift = find(*shared, channel)) {
      links.push_back({from, to, *shift});
      links.push_back({to, from, {{-shift->amount.offset_ns, -shift->amount.drift}, shift->strength}});
    }
  };

  // The first and the latest, so that one odd capture does not cut off the rest.
  std::map<std::pair<CaptureId, uint64_t>, std::pair<size_t, size_t>> holders;
  for (size_t i = 0; i < rhythms.size(); ++i) {
    const CaptureId capture = rhythms[i].id.capture;
    for (const Channel& channel : rhythms[i].channels) {
      if (channel.is_named) {
        auto& [first, latest] = holders.try_emplace({capture, channel.id}, i, i).first->second;
        if (first != i) compare(first, i, channel);
        if (latest != first) compare(latest, i, channel);
        latest = i;
        continue;
      }
      for (const TraceRank neighbour : rhythms[i].neighbours) {
        const auto found = std::ranges::lower_bound(rhythms, ClockId{capture, neighbour}, {}, &Rhythm::id);
        if (found->id == ClockId{capture, neighbour}) compare(found - rhythms.begin(), i, channel);
      }
    }
  }
  std::ranges::stable_sort(links, {}, &Link::from);
  return links;
}

}  // namespace

std::vector<Rhythm> rhythms_of(const Timeline& timeline, const Roster& roster) {
  std::vector<Rhythm> rhythms;
  for (const std::span<const Call> calls : chunks_by(timeline.calls, &Call::capture)) {
    Rhythm rhythm{.id = {calls.front().capture, timeline.rank},
                  .whole = timeline.whole,
                  .ends = {Nanos::max(), Nanos::min()},
                  .channels = channels_of(calls, timeline, beats_per_channel(roster)),
                  .neighbours = neighbours_of(timeline, roster)};
    for (const Call& call : calls) {
      if (call.timed)
        rhythm.ends = {std::min(rhythm.ends.begin, call.span.end), std::max(rhythm.ends.end, call.span.end)};
    }
    for (const timeline::Step& step : timeline.steps) {
      if (step.capture == rhythm.id.capture) rhythm.steps.push_back(step.id);
    }
    if (rhythm.ends.begin <= rhythm.ends.end) rhythms.push_back(std::move(rhythm));
  }
  return rhythms;
}

// Prim's algorithm.
std::vector<Placement> place_rhythms(std::span<const Rhythm> rhythms, ShiftFinder find) {
  const std::vector<Link> links = link_rhythms(rhythms, find);
  std::vector<std::optional<Placement>> placed(rhythms.size());
  std::priority_queue<std::pair<double, const Link*>> frontier;
  const auto place = [&](size_t rhythm, const Placement& placement) {
    if (placed[rhythm]) return;
    placed[rhythm] = placement;
    for (const Link& link : std::ranges::equal_range(links, rhythm, {}, &Link::from))
      frontier.emplace(link.shift.strength, &link);
  };

  for (size_t first = 0; first < rhythms.size(); ++first) {
    place(first, {.part = first});
    while (!frontier.empty()) {
      const Link& link = *frontier.top().second;
      frontier.pop();
      const ClockLine from = placed[link.from]->shift;
      const ClockLine step = link.shift.amount;
      place(link.to,
            {first, {from.offset_ns + (step.offset_ns * (1 + from.drift)), from.drift + step.drift}});
    }
  }
  return project(placed, [](const std::optional<Placement>& placement) { return *placement; });
}

Agreement agreement_at(const Channel& reference, const Channel& other, int32_t shift) {
  std::vector<double> offsets;
  auto theirs = std::ranges::lower_bound(reference.beats, int64_t{other.beats.front().number} + shift, {},
                                         &Beat::number);
  if (theirs == reference.beats.end()) return {};
  auto ours = std::ranges::lower_bound(other.beats, int64_t{theirs->number} - shift, {}, &Beat::number);
  while (theirs != reference.beats.end() && ours != other.beats.end() && offsets.size() <= kGapsCompared) {
    const int64_t ahead = int64_t{theirs->number} - ours->number - shift;
    if (ahead == 0) offsets.push_back(as_double(theirs->end - ours->end));
    if (ahead <= 0) ++theirs;
    if (ahead >= 0) ++ours;
  }
  if (offsets.size() < 2) return {};

  std::vector<double> misfits;
  for (size_t i = 1; i < offsets.size(); ++i) misfits.push_back(std::abs(offsets[i] - offsets[i - 1]));
  // One wrong beat spoils two gaps, which only a longer row can outvote.
  constexpr size_t kGapsToOutvote = 5;
  const size_t gaps = misfits.size();
  const size_t within = gaps < kGapsToOutvote ? gaps : ((3 * gaps) + 2) / 5;
  std::ranges::sort(misfits);
  return {gaps, within, misfits[within - 1], median(std::move(offsets))};
}

std::optional<std::pair<Beat, Beat>> common_beat(const Channel& reference, const Channel& other) {
  if (!other.is_named) return std::nullopt;
  for (const Beat& ours : other.beats) {
    if (ours.sequence < 0) break;
    const auto theirs = std::ranges::lower_bound(reference.beats, ours.sequence, {}, &Beat::sequence);
    if (theirs != reference.beats.end() && theirs->sequence == ours.sequence) return std::pair(*theirs, ours);
  }
  return std::nullopt;
}

}  // namespace lockstep::align
