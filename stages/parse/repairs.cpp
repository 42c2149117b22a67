#include "stages/parse/repairs.h"

#include <fmt/core.h>

#include <map>
#include <tuple>

#include "core/algorithms.h"
#include "core/sorting.h"
#include "core/text.h"

namespace lockstep::parse {
namespace {

constexpr Nanos kErased = Nanos::min();

// CUPTI and ROCm leave a time at 0 when they run out of buffers. Some traces do begin at 0, though.
void drop_untimed(std::vector<Event>& events, TraceHeader& header) {
  Nanos first = header.events > 0 ? header.span.begin : Nanos::max();
  for (const Event& event : events) {
    if (event.start > 0ns) first = std::min(first, event.start);
  }
  if (first == Nanos::max()) return;
  header.dropped_events += static_cast<int64_t>(std::erase_if(
      events, [first](const Event& event) { return event.start <= 0ns && event.end() < first - 1min; }));
}

// `order` is by track and start. A dependent launch lets two kernels overlap, and the branches of a graph run
// side by side, but kernels of separate launches cannot come and go while an earlier one runs.
class OverrunFinder {
 public:
  OverrunFinder(std::span<Event* const> order, const TraceInfo& info) : order_(order), info_(info) {}

  // Where the kernel at `position` ended at the latest, if that is well before its recorded end.
  [[nodiscard]] std::optional<Nanos> latest_end(size_t position) const {
    constexpr int kLeastInside = 3;
    constexpr size_t kMostLookedAt = 64;
    constexpr Nanos kLeastOverrun = 1ms;
    const Event& outer = *order_[position];
    if (name_of(outer).kind != EventKind::kKernel || outer.duration < kLeastOverrun) return std::nullopt;
    std::optional<Nanos> next;
    int inside = 0;
    for (size_t i = position + 1; i < std::min(order_.size(), position + kMostLookedAt); ++i) {
      const Event& inner = *order_[i];
      if (inner.track != outer.track || inner.start >= outer.end() - kLeastOverrun) break;
      if (name_of(inner).kind != EventKind::kKernel || inner.start == outer.start ||
          (inner.correlation != 0 && inner.correlation == outer.correlation)) {
        continue;
      }
      // Some versions of ROCm give all streams one number, and then communication may well span computation.
      if (name_of(outer).role == Role::kCommunication && name_of(inner).role != Role::kCommunication)
        continue;
      if (!next) next = inner.start;
      if (inner.end() < outer.end() && ++inside == kLeastInside) return next;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] const Name& name_of(const Event& event) const { return info_.names[event.name.index()]; }

  std::span<Event* const> order_;
  const TraceInfo& info_;
};

void clip_overruns(std::span<Event* const> order, TraceInfo& info) {
  const OverrunFinder finder(order, info);
  std::map<size_t, Nanos> overruns;
  for (size_t i = 0; i < order.size(); ++i) {
    if (const std::optional<Nanos> end = finder.latest_end(i)) overruns[i] = *end;
  }
  if (overruns.empty()) return;

  // The stream may have stood idle before the next kernel, so the sound runs of the same one bound it too.
  std::map<NameId, Nanos> longest;
  for (size_t i = 0; i < order.size(); ++i) {
    if (!overruns.contains(i))
      longest[order[i]->name] = std::max(longest[order[i]->name], order[i]->duration);
  }
  Nanos excess{};
  for (const auto& [position, end] : overruns) {
    Event& kernel = *order[position];
    const auto sound = longest.find(kernel.name);
    const Nanos duration =
        std::min(end - kernel.start, sound == longest.end() ? Nanos::max() : sound->second);
    excess = std::max(excess, kernel.duration - duration);
    kernel.duration = duration;
  }
  info.header.damage = fmt::format(
      "{} overran later kernels of the same stream, by up to {}, and had to be cut back. The profiler "
      "recorded a wrong end, as ROCm's can; no rank is at fault. Record again if those kernels' times "
      "matter.",
      counted(std::ssize(overruns), "kernel"), format_duration(excess));
}

}  // namespace

void repair_events(std::vector<Event>& events, TraceInfo& info) {
  drop_untimed(events, info.header);

  const auto key = [](const Event* event) {
    return std::tuple(event->track, event->start, event->duration, event->name, event->correlation);
  };
  std::vector<Event*> order;
  order.reserve(events.size());
  for (Event& event : events) order.push_back(&event);
  sort_runs(order, key);

  // In whole microseconds, two short kernels of one graph can look alike.
  for (size_t i = order.size(); i-- > 1;) {
    if (order[i]->duration > 0ns && key(order[i]) == key(order[i - 1])) order[i]->duration = kErased;
  }
  std::erase_if(order, [](const Event* event) { return event->duration == kErased; });
  clip_overruns(order, info);
  std::erase_if(events, [](const Event& event) { return event.duration == kErased; });
}

void note_untimed_kernels(int64_t untimed, int64_t all, TraceHeader& header) {
  constexpr int64_t kLeastShareOfAll = 10;
  if (untimed * kLeastShareOfAll <= all || (untimed == 1 && all > 1)) return;
  header.damage = fmt::format(
      "{} of {} had a duration below 0 or above a day, and had to be left out. The profiler recorded wrong "
      "times; record the trace again.{}{}",
      untimed, counted(all, "kernel"), header.damage.empty() ? "" : " ", header.damage);
}

}  // namespace lockstep::parse
