#include "whatif/record/device_program.h"

#include <map>
#include <utility>

#include "core/algorithms.h"
#include "core/profiler_traits.h"
#include "core/sorting.h"
#include "whatif/record/program_writer.h"

namespace lockstep::whatif {
namespace {

using Cause = ProgramWriter::Cause;
using Causes = ProgramWriter::Causes;
using timeline::Call;

// A launch takes up to this long to reach an idle device, and a runtime call that is shorter has not blocked.
constexpr Nanos kLaunchLatency = 20us;
// Between two kernels that were both queued.
constexpr Nanos kKernelGap = 1us;
// From a kernel's end to the return of a call that waits for it, and by how much the two clocks may disagree.
constexpr Nanos kWakeUp = 50us;
constexpr Nanos kClockSlack = 5us;
// By so much, an event may seem to start before the one that it waited for has ended.
constexpr Nanos kRounding = 2us;
constexpr Nanos kTimelineRounding = 100us;

class StepBuilder {
 public:
  StepBuilder(const timeline::Timeline& timeline, const timeline::Step& step,
              std::span<const Nanos> earlier_ends, Profiler profiler, bool records_waits)
      : loading_(timeline.loading),
        records_waits_(records_waits),
        is_timeline_(profiler == Profiler::kTimeline),
        rounding_(is_timeline_ ? kTimelineRounding : kRounding),
        writer_(timeline, step, is_timeline_),
        earlier_ends_(earlier_ends),
        mark_(step.host) {}

  void add_kernel(Node node, const Event& event, const Event* launch) {
    Stream& stream = stream_of(event.track);
    if (!stream.last.empty() && event.end() < ProgramWriter::last_end(stream.last)) return;  // nested
    causes_ = stream.last;
    const bool is_main = node.activity == Activity::kCompute || &stream == main_;
    if (is_main) await_calls(event.start, true);
    link(node, stream, event.start, launch);
    stream.last = {writer_.add(node, event.span(), causes_)};
    stream.history.push_back(stream.last.front());
    stream.ends_in_call = false;
    if (is_main) main_ = &stream;
  }

  void add_call(Node node, const Call& call, TrackId track, const Event* launch) {
    Stream& stream = stream_of(track);
    // The sends and receives of a batch run side by side.
    const bool joins_batch =
        stream.ends_in_call && call.span.begin < ProgramWriter::last_end(stream.last) - rounding_;
    if (!joins_batch) stream.before_batch = std::exchange(stream.last, {});
    causes_ = stream.before_batch;
    if (main_ != nullptr && main_ != &stream) add_if_ended(main_->last, call.span.begin);
    await_calls(call.span.begin, false);
    link(node, stream, call.span.begin, launch);

    const Cause added = writer_.add_call(node, call, causes_);
    stream.last.push_back(added);
    stream.history.push_back(added);
    stream.ends_in_call = true;
    if (main_ != &stream) unawaited_.push_back(added);
  }

  // A runtime call during which nothing was launched.
  void add_long_call(Interval span) {
    const std::optional<Cause> awaited = last_ended(span.begin, span.end + kClockSlack);
    if (awaited && span.end - awaited->end <= std::max(kWakeUp, span.length() / 20)) {
      Causes causes;
      for (const auto& [track, stream] : streams_) append(causes, Causes(stream.last));
      if (ProgramWriter::last_end(causes) > awaited->end) causes = {*awaited};
      writer_.run_host_until(span.begin);
      writer_.block_host_until(span.end, std::move(causes));
    } else if (span.length() > 10 * kLaunchLatency && std::ranges::max(earlier_ends_) > span.end) {
      // The queue is full of earlier steps' work, which holds the host back but never the device.
      writer_.run_host_until(span.begin);
      writer_.block_host_until(span.end, {});
    }
  }

  Program finish() && {
    if (has_launches_) {
      add_unrecorded_wait(mark_.end, mark_.end + kClockSlack);
      writer_.run_host_until(mark_.end);
    } else {
      causes_.clear();
      for (const auto& [track, stream] : streams_) add_if_ended(stream.last, mark_.end);
      // A timeline's mark ends with the last of all workers, so the rest of it is waiting.
      writer_.block_host_until(
          is_timeline_ && !causes_.empty() ? ProgramWriter::last_end(causes_) : mark_.end, causes_);
    }
    return std::move(writer_).finish();
  }

  // So that the first call can wait for the last kernel of the step before.
  void expect_kernels_on(TrackId track) { main_ = &stream_of(track); }

 private:
  struct Stream {
    uint16_t id = 0;
    Causes last;  // one node, or a batch
    Causes before_batch;
    Causes history;
    bool ends_in_call = false;
  };

  Stream& stream_of(TrackId track) {
    const auto [entry, is_new] = streams_.try_emplace(track);
    Stream& stream = entry->second;
    if (!is_new) return stream;
    stream.id = static_cast<uint16_t>(std::min<size_t>(streams_.size(), UINT16_MAX));
    stream.history = stream.last = {{earlier_ends_[track.index()], stream.id, true}};
    return stream;
  }

  void add_if_ended(const Causes& causes, Nanos time) {
    std::ranges::copy_if(causes, std::back_inserter(causes_),
                         [&](const Cause& cause) { return cause.end <= time + rounding_; });
  }

  // A kernel settles each call on another stream: it has waited for it, or the two overlap by design.
  void await_calls(Nanos start, bool settles) {
    add_if_ended(unawaited_, start);
    if (settles) unawaited_.clear();
  }

  // In (after, until].
  [[nodiscard]] std::optional<Cause> last_ended(Nanos after, Nanos until) const {
    std::optional<Cause> last;
    for (const auto& [track, stream] : streams_) {
      const auto next = std::partition_point(stream.history.begin(), stream.history.end(),
                                             [until](const Cause& cause) { return cause.end <= until; });
      if (next != stream.history.begin() && std::prev(next)->end > (last ? last->end : after))
        last = *std::prev(next);
    }
    return last;
  }

  // Not every trace has the calls in which the host waits. It has waited if it was silent until the device
  // was done, and `resumed` at once; or, in a trace that has no such calls at all, sooner than it had been
  // silent.
  void add_unrecorded_wait(Nanos resumed, Nanos latest_end) {
    const Nanos silent_since = writer_.host().end;
    if (resumed - silent_since <= kLaunchLatency) return;
    const std::optional<Cause> awaited = last_ended(silent_since, std::min(latest_end, resumed + kWakeUp));
    if (!awaited) return;
    const Nanos blocked = awaited->end - silent_since - loading_.length_within({silent_since, awaited->end});
    const Nanos reaction = std::chrono::abs(
        resumed - awaited->end - loading_.length_within({awaited->end, std::max(awaited->end, resumed)}));
    const bool is_prompt = reaction <= kWakeUp && blocked >= 10 * std::max(reaction, kLaunchLatency);
    if (is_prompt || (!records_waits_ && blocked > reaction))
      writer_.block_host_until(std::min(awaited->end, resumed), {*awaited});
  }

  // Adds the node's launch to its causes, and whatever else explains its start.
  void link(Node& node, const Stream& stream, Nanos start, const Event* launch) {
    node.stream = stream.id;
    if (launch != nullptr) add_unrecorded_wait(launch->start, start + rounding_);
    Nanos ready = ProgramWriter::last_end(causes_);
    const Nanos launched = launch == nullptr ? writer_.host().end : std::min(launch->end(), start);
    if (start - std::max(ready, launched) > kKernelGap * 2) {
      if (const std::optional<Cause> other = last_ended(std::max(ready, launched), start + rounding_)) {
        causes_.push_back(*other);
        ready = other->end;
      }
    }
    if (launch != nullptr) {
      has_launches_ = true;
      // A launch that finds the device busy may be blocked for most of its length.
      node.waited_for_host = ready <= std::min(launched, launch->start + kLaunchLatency) ||
                             (ready < launched && launch->end() <= start);
      writer_.run_host_until(node.waited_for_host
                                 ? std::clamp(start - kKernelGap, launched, launched + kLaunchLatency)
                                 : std::min(launched, launch->start + kLaunchLatency));
    }
    // Without a launch there is only the step's start to go by, or the host's last launch.
    if (launch != nullptr || writer_.host().end <= start) causes_.push_back(writer_.host());
  }

  const IntervalSet& loading_;
  bool records_waits_;  // the trace has some long runtime call
  bool is_timeline_;
  Nanos rounding_;
  ProgramWriter writer_;
  std::span<const Nanos> earlier_ends_;
  Interval mark_;
  std::map<TrackId, Stream> streams_;
  Stream* main_ = nullptr;  // of the last kernel that computes
  Causes unawaited_;        // the calls since then
  Causes causes_;           // of the node that is being added
  bool has_launches_ = false;
};

}  // namespace

DeviceCapture::DeviceCapture(const Trace& trace, const timeline::Timeline& timeline)
    : trace_(trace),
      timeline_(timeline),
      names_(project(
          trace.names,
          [](const Name& name) { return NameHash(runs_on_device(name.kind) ? hash_text(name.text) : 0); })),
      ends_(trace.tracks.size(), trace.header.span.begin) {
  const timeline::Launches launches(trace);
  work_.reserve(trace.events[Table::kDevice].size());
  for (const Event& event : trace.events[Table::kDevice]) {
    if (has_prefetching_copies(trace.header.profiler) && trace.name(event).kind != EventKind::kKernel)
      continue;
    work_.push_back({launches.predates_capture(event) ? Nanos::min() : launches.issue_time(event), &event,
                     launches.of(event)});
  }
  sort_runs(work_, [](const Work& work) { return std::pair(work.issued, work.event->start); });
  for (const Event& call : trace.events[Table::kLaunches]) {
    if (call.duration > kLaunchLatency) long_calls_.push_back(&call);
  }
  sort_runs(long_calls_, &Event::start);
  for (const Call& call : timeline.calls) {
    if (call.timed && call.backend == Backend::kDevice) calls_.push_back(&call);
  }
  sort_runs(calls_, &Call::span);
}

Program DeviceCapture::program_of(const timeline::Step& step, Nanos until) {
  for (; done_ < work_.size() && work_[done_].issued < step.host.begin; ++done_) {
    Nanos& end = ends_[work_[done_].event->track.index()];
    end = std::max(end, work_[done_].event->end());
  }
  const std::span<const Work> work(work_.begin() + static_cast<ptrdiff_t>(done_),
                                   std::ranges::lower_bound(work_, until, {}, &Work::issued));
  const auto activity_of = [this](const Work& one) {
    const Name& name = trace_.name(*one.event);
    if (name.role == Role::kCommunication) return Activity::kTransfer;
    return name.kind == EventKind::kKernel ? Activity::kCompute : Activity::kCopy;
  };
  StepBuilder builder(timeline_, step, ends_, trace_.header.profiler, !long_calls_.empty());
  if (const auto first = std::ranges::find(work, Activity::kCompute, activity_of); first != work.end())
    builder.expect_kernels_on(first->event->track);

  auto long_call = std::ranges::lower_bound(long_calls_, step.host.begin, {}, &Event::start);
  const auto add_long_calls_before = [&](Nanos time) {
    for (; long_call != long_calls_.end() && (*long_call)->start < time; ++long_call) {
      if ((*long_call)->end() <= time) builder.add_long_call((*long_call)->span());
    }
  };
  Interval last_call_span{Nanos::min()};
  for (const Work& one : work) {
    if (one.launch != nullptr) add_long_calls_before(one.issued);
    const Node node{.name = names_[one.event->name.index()], .activity = activity_of(one)};
    if (node.activity != Activity::kTransfer) {
      builder.add_kernel(node, *one.event, one.launch);
    } else if (std::exchange(last_call_span, one.event->span()) != one.event->span()) {
      for (const Call* call : std::ranges::equal_range(calls_, one.event->span(), {}, &Call::span))
        builder.add_call(node, *call, one.event->track, one.launch);
    }
  }
  add_long_calls_before(until);
  return std::move(builder).finish();
}

}  // namespace lockstep::whatif
