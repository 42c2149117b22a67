#include <fmt/core.h>

#include "core/profiler_traits.h"
#include "stages/metrics/metric.h"

namespace lockstep::metrics {
namespace {

using timeline::Launches;

// Bytes a nanosecond are gigabytes a second.
Partial speed_of(const RankData& rank, auto counts) {
  if (!rank.timeline.on_device) return Partial::none(kNoDeviceWork);
  double bytes = 0;
  Nanos time{};
  rank.for_each_device_event([&](const Trace& trace, const Event& event, const Launches&) {
    const int64_t own = trace.work_of(event).bytes;
    if (own == 0 || event.duration == 0ns || !counts(trace, trace.name(event))) return;
    bytes += static_cast<double>(own);
    time += event.duration;
  });
  return time == 0ns ? Partial::none("the trace has no such copy with a size and a duration")
                     : Partial::pooled(bytes, as_double(time));
}

// CCL-Bench counts memsets in Kineto's traces alone.
Partial copy_speed(const RankData& rank) {
  return speed_of(rank, [](const Trace& trace, const Name& name) {
    return name.kind == EventKind::kMemcpy || trace.header.profiler == Profiler::kKineto;
  });
}

Metric directed_speed(CopyKind direction, std::string_view label, std::string_view route) {
  return {.info = {.name = fmt::format("{}_bandwidth", name_of(direction)),
                   .label = std::string(label),
                   .unit = "GB/s",
                   .better = Better::kHigher,
                   .category = "memory",
                   .description = fmt::format("The speed of copies {}.", route)},
          .map = [direction](const RankData& rank) {
            return speed_of(rank,
                            [direction](const Trace&, const Name& name) { return name.copy == direction; });
          }};
}

Partial exposed_copies(const RankData& rank) {
  const Nanos span = total_length(rank.spans);
  if (!rank.timeline.on_device || span == 0ns) return Partial::none(kNoDeviceWork);
  std::vector<Interval> copies;
  rank.for_each_device_event([&](const Trace& trace, const Event& event, const Launches&) {
    if (trace.name(event).kind == EventKind::kMemcpy) copies.push_back(event.span());
  });
  IntervalSet exposed = IntervalSet(std::move(copies)).without(rank.compute.time);
  // During a collective, the device does not wait for a prefetch.
  if (has_prefetching_copies(rank.captures.front().header.profiler))
    exposed = exposed.without(rank.communication.time);
  return Partial::pooled(100 * as_double(exposed.length()), as_double(span));
}

}  // namespace

Metrics copies_metrics() {
  return {
      {.info =
           {.name = "average_memory_bandwidth",
            .label = "Copy speed",
            .unit = "GB/s",
            .better = Better::kHigher,
            .category = "memory",
            .description =
                "The bytes of all copies over their time; not the bandwidth that kernels get from memory."},
       .map = copy_speed},
      directed_speed(CopyKind::kHostToDevice, "To device", "from the host to a device"),
      directed_speed(CopyKind::kDeviceToHost, "To host", "from a device to the host"),
      directed_speed(CopyKind::kDeviceToDevice, "On device", "within and between devices"),
      {.info = {.name = "memory_transfer_overhead",
                .label = "Exposed copies",
                .unit = "%",
                .category = "memory",
                .description = "The share of a device's capture in which it copies and does not compute."},
       .map = exposed_copies}};
}

}  // namespace lockstep::metrics
