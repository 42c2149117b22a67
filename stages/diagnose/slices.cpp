#include "stages/diagnose/slices.h"

#include <map>

#include "core/algorithms.h"
#include "core/messages.h"

namespace lockstep::diagnose {
namespace {

using timeline::Call;
using timeline::Timeline;

constexpr size_t kSlices = 16;
constexpr size_t kIterations = 64;  // where they can be told, this many stay apart
constexpr size_t kLeastRepeats = 3;

struct Extent {
  CaptureId capture;
  Interval time;
};

void widen(std::map<CaptureId, Interval>& extents, const Extent& extent) {
  Interval& time = extents.try_emplace(extent.capture, extent.time).first->second;
  time = {std::min(time.begin, extent.time.begin), std::max(time.end, extent.time.end)};
}

// Collective. From the first matched collective of each capture to just after the last.
std::map<CaptureId, Interval> extents_of(Exchange& exchange, std::span<const Timeline> timelines,
                                         const align::Alignment& alignment) {
  std::map<CaptureId, Interval> extents;
  for (size_t t = 0; t < timelines.size(); ++t) {
    for (size_t i = 0; i < timelines[t].calls.size(); ++i) {
      const align::CallTiming& timing = alignment.timings[t][i];
      if (timing.matched())
        widen(extents, {timelines[t].calls[i].capture, {timing.all_arrived, timing.all_arrived + 1ns}});
    }
  }
  std::vector<Extent> own;
  own.reserve(extents.size());
  for (const auto& [capture, time] : extents) own.push_back({capture, time});
  for (const Extent& extent : gather_everywhere(exchange, std::move(own))) widen(extents, extent);
  return extents;
}

void deal_to_slices(const Timeline& timeline, std::span<align::CallTiming> timings,
                    const std::map<CaptureId, Interval>& extents) {
  for (size_t i = 0; i < timings.size(); ++i) {
    if (!timings[i].matched()) continue;
    const CaptureId capture = timeline.calls[i].capture;
    const Interval extent = extents.at(capture);
    const double share = ratio(timings[i].all_arrived - extent.begin, extent.length());
    timings[i].step = {.repeat = capture.value, .number = static_cast<int32_t>(kSlices * share)};
  }
}

// The shortest distance at which the calls repeat, from the Knuth-Morris-Pratt table; 1 if they do not.
size_t period_of(std::span<const Call> calls, bool by_size) {
  const auto alike = [=](size_t a, size_t b) {
    return calls[a].op == calls[b].op &&
           (!by_size || calls[a].size == calls[b].size || !has_uniform_size(calls[a].op));
  };
  std::vector<size_t> border(calls.size());
  for (size_t i = 1; i < calls.size(); ++i) {
    size_t length = border[i - 1];
    while (length > 0 && !alike(i, length)) length = border[length - 1];
    border[i] = alike(i, length) ? length + 1 : 0;
  }
  const size_t period = calls.size() - border.back();
  return period * kLeastRepeats <= calls.size() ? period : 1;
}

// Collective. The same for all ranks, so that one that has lost a call is still cut like its peers.
size_t calls_per_step(Exchange& exchange, std::span<const Timeline> timelines) {
  std::vector<size_t> votes;
  for (const Timeline& timeline : timelines) {
    for (const std::span<const Call> calls : chunks_by(timeline.calls, &Call::capture)) {
      // A server's sizes follow its requests.
      const size_t period = std::max(period_of(calls, true), period_of(calls, false));
      votes.push_back(period *
                      std::max<size_t>(1, calls.size() / period / (period > 1 ? kIterations : kSlices)));
    }
  }
  votes = gather_everywhere(exchange, std::move(votes));
  return votes.empty() ? 1 : most_common(std::move(votes));
}

// The calls to count. Where they are all among the same ranks, those are the ones that every member recorded,
// so that a kernel which one has lost shifts nobody's cuts. Otherwise they are all calls from the first such
// on.
std::vector<const Call*> calls_to_count(std::span<const Call> calls,
                                        std::span<const align::CallTiming> timings, int32_t traced_in_world) {
  const align::CallTiming fullest = std::ranges::max(timings, {}, &align::CallTiming::members);
  const bool has_one_group = std::ranges::all_of(timings, [&](const align::CallTiming& timing) {
    return !timing.matched() || timing.group == fullest.group;
  });
  const bool among_same_ranks =
      has_one_group || (fullest.members == traced_in_world &&
                        4 * std::ranges::count(timings, fullest.members, &align::CallTiming::members) >
                            3 * std::ssize(timings));
  size_t first = std::ranges::find_if(timings, &align::CallTiming::complete) - timings.begin();
  if (first == timings.size())
    first = std::ranges::find(timings, fullest.members, &align::CallTiming::members) - timings.begin();

  std::vector<const Call*> counted;
  for (size_t i = first; i < calls.size(); ++i) {
    if (!among_same_ranks || timings[i].members == fullest.members) counted.push_back(&calls[i]);
  }
  return counted;
}

// From the end of one call to the end of another.
void cut_into_steps(Timeline& timeline, std::span<const align::CallTiming> timings, size_t calls_each,
                    int32_t traced_in_world) {
  for (const std::span<Call> all : chunks_by(timeline.calls, &Call::capture)) {
    const std::vector<const Call*> calls =
        calls_to_count(all, timings.subspan(all.data() - timeline.calls.data(), all.size()), traced_in_world);
    for (size_t at = 0, number = 0; at + calls_each < calls.size(); at += calls_each, ++number) {
      const Call& opening = *calls[at];
      const Call& closing = *calls[at + calls_each];
      const Interval span{opening.span.end, closing.span.end};
      if (!opening.timed || !closing.timed || !closing.observed || span.length() <= 0ns) continue;
      timeline.steps.push_back(
          {{opening.capture.value, static_cast<int32_t>(number)}, opening.capture, span, span, true});
    }
  }
}

}  // namespace

bool slice_if_stepless(Exchange& exchange, const Roster& roster, std::span<Timeline> timelines,
                       align::Alignment& alignment) {
  const auto with_steps =
      std::ranges::count_if(timelines, [](const Timeline& one) { return !one.steps.empty(); });
  if (sum_everywhere(exchange, with_steps) > 0) return false;

  const std::map<CaptureId, Interval> extents = extents_of(exchange, timelines, alignment);
  const size_t calls_each = calls_per_step(exchange, timelines);
  std::map<int32_t, int32_t> traced;  // by replica
  for (const auto& [rank, host] : roster.hosts) ++traced[roster.replica_of(rank)];
  for (size_t t = 0; t < timelines.size(); ++t) {
    deal_to_slices(timelines[t], alignment.timings[t], extents);
    cut_into_steps(timelines[t], alignment.timings[t], calls_each,
                   traced[roster.replica_of(timelines[t].rank)]);
  }
  return true;
}

}  // namespace lockstep::diagnose
