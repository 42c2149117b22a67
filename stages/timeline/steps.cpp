#include "stages/timeline/steps.h"

#include <algorithm>

#include "core/profiler_traits.h"
#include "core/sorting.h"

namespace lockstep::timeline {
namespace {

// The marks of the best kind that the trace has, in order, without those nested in another.
std::vector<Event> step_marks(const Trace& trace) {
  std::vector<Event> marks;
  for (const Role role : {Role::kProfilerStep, Role::kEngineStep, Role::kPythonStep}) {
    std::ranges::copy_if(trace.events[Table::kMarks], std::back_inserter(marks),
                         [&](const Event& mark) { return trace.name(mark).role == role; });
    if (!marks.empty()) break;
  }
  std::ranges::stable_sort(marks, {},
                           [](const Event& mark) { return std::pair(mark.start, -mark.duration); });

  std::vector<Event> outermost;
  for (const Event& mark : marks) {
    if (outermost.empty() || mark.end() > outermost.back().end()) outermost.push_back(mark);
  }
  return outermost;
}

// A step's work ends with the last device event that it launched, and the next one's begins there.
void follow_device(const Trace& trace, const Launches& launches, std::span<Step> steps) {
  Nanos begin = steps.front().host.begin;
  std::vector<Nanos> last_end(steps.size(), Nanos::min());
  for (const Event& event : trace.events[Table::kDevice]) {
    const Nanos issued = launches.issue_time(event);
    if (issued < steps.front().host.begin || launches.predates_capture(event)) {
      begin = std::max(begin, event.end());
    } else if (const Step* step = step_at(steps, issued)) {
      Nanos& end = last_end[step - steps.data()];
      end = std::max(end, event.end());
    }
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    steps[i].work = {begin, std::max(begin, last_end[i] == Nanos::min() ? steps[i].host.end : last_end[i])};
    begin = steps[i].work.end;
  }
}

// Waiting for the device is a runtime call too, so a gap between calls is the host's own time.
void measure_silence(const Trace& trace, std::span<Step> steps) {
  std::vector<Interval> calls;
  calls.reserve(trace.events[Table::kLaunches].size());
  for (const Event& launch : trace.events[Table::kLaunches]) {
    if (launch.duration > 0ns) calls.push_back(launch.span());
  }
  if (calls.empty()) return;
  sort_runs(calls, [](const Interval& call) { return call.begin; });
  Nanos silent_since = calls.front().end;
  for (const Interval call : calls) {
    if (const Step* step = call.begin > silent_since ? step_at(steps, call.begin) : nullptr) {
      Nanos& silence = steps[step - steps.data()].silence;
      silence = std::max(silence, call.begin - silent_since);
    }
    silent_since = std::max(silent_since, call.end);
  }
}

}  // namespace

std::vector<Step> StepFinder::find(const Trace& trace, CaptureId capture, const Launches& launches) {
  const std::vector<Event> marks = step_marks(trace);
  std::vector<Step> steps;
  for (size_t i = 0; i < marks.size(); ++i) {
    const int32_t given = trace.name(marks[i]).step_number;
    const int32_t number = given >= 0 ? given : static_cast<int32_t>(i);
    last_ = {.repeat = last_.repeat + (number <= last_.number ? 1 : 0), .number = number};
    steps.push_back({.id = last_,
                     .capture = capture,
                     .host = marks[i].span(),
                     .work = marks[i].span(),
                     .inner = marks.size() <= 2 || (i > 0 && i + 1 < marks.size())});
  }
  if (!steps.empty() && trace.header.device_events > 0 && !marks_device_steps(trace.header.profiler)) {
    follow_device(trace, launches, steps);
    measure_silence(trace, steps);
  }
  return steps;
}

}  // namespace lockstep::timeline
