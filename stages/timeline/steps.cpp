#include "stages/timeline/steps.h"

#include <algorithm>

#include "core/algorithms.h"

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
  const IntervalSet calling(project(trace.events[Table::kLaunches], &Event::span));
  const std::span<const Interval> calls = calling.parts();
  for (size_t i = 1; i < calls.size(); ++i) {
    const Interval gap{calls[i - 1].end, calls[i].begin};
    if (const Step* step = step_at(steps, gap.end)) {
      Nanos& silence = steps[step - steps.data()].silence;
      silence = std::max(silence, gap.length());
    }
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
  if (!steps.empty() && trace.header.device_events > 0) {
    follow_device(trace, launches, steps);
    measure_silence(trace, steps);
  }
  return steps;
}

const Step* step_at(std::span<const Step> steps_of_capture, Nanos time) {
  const auto after =
      std::ranges::upper_bound(steps_of_capture, time, {}, [](const Step& step) { return step.host.begin; });
  if (after == steps_of_capture.begin() || time > steps_of_capture.back().host.end) return nullptr;
  return &*std::prev(after);
}

}  // namespace lockstep::timeline
