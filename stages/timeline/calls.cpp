#include "stages/timeline/calls.h"

#include <algorithm>

#include "core/algorithms.h"
#include "core/text.h"
#include "stages/timeline/steps.h"

namespace lockstep::timeline {
namespace {

// The host spans that issue communication, as a forest for each thread.
class IssuingSpans {
 public:
  static constexpr size_t kNone = SIZE_MAX;

  explicit IssuingSpans(const Trace& trace) {
    std::ranges::copy_if(trace.events[Table::kMarks], std::back_inserter(spans_), [&](const Event& mark) {
      const Role role = trace.name(mark).role;
      return role == Role::kCommEnqueue || role == Role::kCommOperator;
    });
    std::ranges::stable_sort(spans_, {}, [&](const Event& span) {
      return std::tuple(span.track, span.start, -span.duration, trace.name(span).role == Role::kCommEnqueue);
    });
    for (size_t i = 0; i < spans_.size(); ++i) parents_.push_back(climb(i - 1, spans_[i]));
  }

  [[nodiscard]] size_t size() const { return spans_.size(); }
  [[nodiscard]] const Event& operator[](size_t i) const { return spans_[i]; }
  [[nodiscard]] size_t parent(size_t i) const { return parents_[i]; }

  [[nodiscard]] size_t innermost_around(const Event& launch) const {
    const auto after =
        std::ranges::upper_bound(spans_, std::pair(launch.track, launch.start), {},
                                 [](const Event& span) { return std::pair(span.track, span.start); });
    return climb(after - spans_.begin() - 1, launch);
  }

 private:
  // From span `i`, which starts no later than `inner`, up to the first that is still open then.
  [[nodiscard]] size_t climb(size_t i, const Event& inner) const {
    if (i == kNone || spans_[i].track != inner.track) return kNone;
    while (i != kNone && spans_[i].end() < std::min(inner.end(), inner.start + 1ns)) i = parents_[i];
    return i;
  }

  std::vector<Event> spans_;
  std::vector<size_t> parents_;
};

uint64_t lane_of(const Track& track) {
  const std::optional<int64_t> number = parse_integer(track.thread.substr(0, track.thread.find('.')));
  return number ? static_cast<uint64_t>(*number) : hash_text(track.thread);
}

class CallFinder {
 public:
  CallFinder(const Trace& trace, CaptureId capture, std::span<const Step> steps)
      : trace_(trace),
        capture_(capture),
        steps_(steps),
        spans_(trace),
        has_kernel_(spans_.size()),
        group_keys_(project(trace.groups, &Group::key)),
        lanes_(project(trace.tracks, lane_of)) {}

  Call from_kernel(const Event& kernel, const Launches& launches) {
    Call call = start_call(kernel, launches.issue_time(kernel));
    if (launches.predates_capture(kernel)) call.step = {};
    if (const Event* launch = launches.of(kernel)) {
      for (size_t i = spans_.innermost_around(*launch); i != IssuingSpans::kNone; i = spans_.parent(i)) {
        complete_from(spans_[i], call);
        has_kernel_[i] = true;
      }
      kernels_have_launches_ = true;
    } else {
      kernels_lack_launches_ = true;
    }
    if (call.op == Op::kOther) call.op = trace_.name(kernel).op;
    return call;
  }

  [[nodiscard]] Call from_worker_span(const Event& span) const {
    Call call = start_call(span, span.start);
    call.backend = Backend::kHost;
    if (call.op == Op::kOther) call.op = trace_.name(span).op;
    return call;
  }

  // Once all kernels are in: the calls that were issued and whose kernel the profiler lost.
  void add_lost(std::vector<Call>& calls) const {
    if (kernels_lack_launches_ && !kernels_have_launches_) return;  // every call would count twice
    for (size_t i = 0; i < spans_.size(); ++i) {
      if (has_kernel_[i] || trace_.name(spans_[i]).role != Role::kCommEnqueue) continue;
      Call call = start_call(spans_[i], spans_[i].start);
      call.timed = false;
      for (size_t around = i; around != IssuingSpans::kNone; around = spans_.parent(around)) {
        complete_from(spans_[around], call);
      }
      calls.push_back(call);
    }
  }

 private:
  [[nodiscard]] Call start_call(const Event& event, Nanos issued) const {
    const Step* step = step_at(steps_, issued);
    Call call{.span = event.span(),
              .issued = issued,
              .lane = lanes_[event.track.index()],
              .step = step == nullptr ? StepId() : step->id,
              .capture = capture_};
    complete_from_args(event, call);
    return call;
  }

  void complete_from_args(const Event& event, Call& call) const {
    if (event.args < 0) return;
    const CallArgs& args = trace_.call_args[event.args];
    if (call.op == Op::kOther) call.op = args.op;
    // The library's own record has a group and covers every tensor; a bare shape is only the first's.
    const bool from_library = args.group >= 0 && call.group == kNoGroup;
    if (call.size == kUnknownSize || (from_library && args.size != kUnknownSize)) call.size = args.size;
    if (from_library) call.group = group_keys_[args.group];
    if (call.sequence < 0) call.sequence = args.sequence;
  }

  void complete_from(const Event& span, Call& call) const {
    complete_from_args(span, call);
    if (call.op == Op::kOther) call.op = trace_.name(span).op;
  }

  const Trace& trace_;
  CaptureId capture_;
  std::span<const Step> steps_;
  IssuingSpans spans_;
  std::vector<bool> has_kernel_;
  std::vector<GroupKey> group_keys_;
  std::vector<uint64_t> lanes_;
  bool kernels_have_launches_ = false;
  bool kernels_lack_launches_ = false;
};

}  // namespace

std::vector<Call> find_calls(const Trace& trace, CaptureId capture, const Launches& launches,
                             std::span<const Step> steps) {
  CallFinder finder(trace, capture, steps);
  std::vector<Call> calls;
  for (const Event& event : trace.events[Table::kDevice]) {
    if (trace.name(event).role == Role::kCommunication) calls.push_back(finder.from_kernel(event, launches));
  }
  for (const Event& mark : trace.events[Table::kMarks]) {
    if (trace.name(mark).role == Role::kCommunication) calls.push_back(finder.from_worker_span(mark));
  }
  finder.add_lost(calls);
  // The kernels of one CUDA graph share their launch.
  std::ranges::stable_sort(calls, {}, [](const Call& call) { return std::pair(call.issued, call.span); });
  return calls;
}

}  // namespace lockstep::timeline
