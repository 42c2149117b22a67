#include "stages/diagnose/slices.h"

#include <map>

#include "core/messages.h"

namespace lockstep::diagnose {
namespace {

using timeline::Timeline;

constexpr int32_t kSlices = 16;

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

void slice(Timeline& timeline, std::span<align::CallTiming> timings,
           const std::map<CaptureId, Interval>& extents) {
  std::map<StepId, Nanos> ends;
  for (size_t i = 0; i < timings.size(); ++i) {
    if (!timings[i].matched()) continue;
    const timeline::Call& call = timeline.calls[i];
    const Interval extent = extents.at(call.capture);
    const auto number =
        static_cast<int32_t>(kSlices * ratio(timings[i].all_arrived - extent.begin, extent.length()));
    timings[i].step = {.repeat = call.capture.value, .number = number};
    Nanos& end = ends.try_emplace(timings[i].step, call.span.end).first->second;
    end = std::max(end, call.span.end);
  }
  // The first slice of a capture has no common beginning, so it only opens the second.
  for (auto previous = ends.begin(), next = previous; next != ends.end(); previous = next++) {
    if (previous == next || previous->first.repeat != next->first.repeat) continue;
    next->second = std::max(previous->second, next->second);
    const Interval span{previous->second, next->second};
    timeline.steps.push_back({next->first, CaptureId(next->first.repeat), span, span, true});
  }
}

}  // namespace

void slice_if_stepless(Exchange& exchange, std::span<Timeline> timelines, align::Alignment& alignment) {
  const auto with_steps =
      std::ranges::count_if(timelines, [](const Timeline& one) { return !one.steps.empty(); });
  if (sum_everywhere(exchange, with_steps) > 0) return;
  const std::map<CaptureId, Interval> extents = extents_of(exchange, timelines, alignment);
  for (size_t t = 0; t < timelines.size(); ++t) slice(timelines[t], alignment.timings[t], extents);
}

}  // namespace lockstep::diagnose
