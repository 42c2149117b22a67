#include "stages/timeline/timeline.h"

#include <algorithm>
#include <set>

#include "core/algorithms.h"
#include "core/profiler_traits.h"
#include "stages/timeline/calls.h"
#include "stages/timeline/steps.h"
#include "stages/timeline/workload.h"

namespace lockstep::timeline {
namespace {

void add_kernels(const Trace& trace, std::vector<Interval>& spans) {
  spans.reserve(spans.size() + trace.events[Table::kDevice].size());
  for (const Event& event : trace.events[Table::kDevice]) {
    const Name& name = trace.name(event);
    if (name.kind == EventKind::kKernel && name.role != Role::kCommunication) spans.push_back(event.span());
  }
}

// A prefetch that is under way does not hide a collective.
void add_copies(const Trace& trace, std::vector<Interval>& spans) {
  std::vector<Interval> copies;
  std::vector<Interval> calls;
  for (const Event& event : trace.events[Table::kDevice]) {
    const Name& name = trace.name(event);
    if (name.kind != EventKind::kKernel) copies.push_back(event.span());
    if (name.role == Role::kCommunication && has_prefetching_copies(trace.header.profiler))
      calls.push_back(event.span());
  }
  const IntervalSet copying = IntervalSet(std::move(copies)).without(IntervalSet(std::move(calls)));
  std::ranges::copy(copying.parts(), std::back_inserter(spans));
}

void add_device_work(const Trace& trace, std::vector<Interval>& busy) {
  add_kernels(trace, busy);
  add_copies(trace, busy);
}

IntervalSet only_copying(std::span<const Trace> captures) {
  const auto spans_of = [captures](auto add) {
    std::vector<Interval> spans;
    for (const Trace& trace : captures) add(trace, spans);
    return IntervalSet(std::move(spans));
  };
  const IntervalSet copies = spans_of(add_copies);
  return copies.parts().empty() ? IntervalSet() : copies.without(spans_of(add_kernels));
}

// An operator that issues a call, or waits for one, may spend its time blocked. So may any annotation.
void add_host_work(const Trace& trace, std::vector<Interval>& busy) {
  std::vector<std::pair<TrackId, Nanos>> issues;
  for (const Event& mark : trace.events[Table::kMarks]) {
    if (trace.name(mark).role == Role::kCommOperator) issues.emplace_back(mark.track, mark.start);
    if (trace.name(mark).role == Role::kMatrixProduct) busy.push_back(mark.span());
  }
  std::ranges::sort(issues);

  for (const Event& event : trace.events[Table::kHost]) {
    if (trace.name(event).kind != EventKind::kOperator) continue;
    const auto next = std::ranges::lower_bound(issues, std::pair(event.track, event.start));
    if (next == issues.end() || *next >= std::pair(event.track, event.end())) busy.push_back(event.span());
  }
}

}  // namespace

TableSet tables_needed(bool on_device) {
  if (on_device) return {Table::kDevice, Table::kLaunches, Table::kMarks};
  return {Table::kMarks, Table::kHost};
}

Timeline build_timeline(TraceRank rank, std::span<const Trace> captures) {
  Timeline timeline{.rank = rank};
  timeline.on_device =
      std::ranges::any_of(captures, [](const Trace& trace) { return trace.header.device_events > 0; });
  timeline.whole = std::ranges::none_of(captures, [](const Trace& trace) { return trace.header.cut_short; });

  timeline.copying = only_copying(captures);
  timeline.kernels = costliest_kernels(captures);

  StepFinder step_finder;
  std::set<GroupKey> known_groups;
  std::vector<Interval> busy;
  std::vector<Interval> loading;
  std::vector<Interval> unseen;
  for (size_t i = 0; i < captures.size(); ++i) {
    const Trace& trace = captures[i];
    const Launches launches(trace);
    std::vector<Step> steps = step_finder.find(trace, CaptureId::at(i), launches);
    std::vector<Call> calls = find_calls(trace, CaptureId::at(i), launches, steps);
    measure_load(trace, launches, calls, steps);
    for (Call& call : calls) {
      if (call.splits < 0) continue;
      timeline.splits.push_back(trace.call_args[call.splits].splits);
      call.splits = static_cast<int32_t>(timeline.splits.size() - 1);
    }
    append(unseen, gaps_of_lost_calls(trace, launches, calls));
    append(timeline.calls, std::move(calls));
    append(timeline.steps, std::move(steps));
    for (const Group& group : trace.groups) {
      if (known_groups.insert(group.key()).second) timeline.groups.push_back(group);
    }

    (timeline.on_device ? add_device_work : add_host_work)(trace, busy);
    for (const Event& mark : trace.events[Table::kMarks]) {
      if (trace.name(mark).role == Role::kLoader) loading.push_back(mark.span());
      if (trace.name(mark).role == Role::kCommOperator && marks_unrecorded_calls(trace.header.profiler))
        unseen.push_back(mark.span());
    }
  }
  timeline.calls.shrink_to_fit();  // they stay in memory for the whole run
  if (!timeline.on_device) append(busy, loading);
  timeline.busy = IntervalSet(std::move(busy));
  timeline.loading = IntervalSet(std::move(loading));
  timeline.unseen = IntervalSet(std::move(unseen));
  return timeline;
}

}  // namespace lockstep::timeline
