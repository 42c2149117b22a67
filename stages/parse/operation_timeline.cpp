#include "stages/parse/operation_timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <utility>

#include "core/algorithms.h"
#include "stages/parse/json_text.h"
#include "stages/parse/operation_waits.h"
#include "stages/parse/trace_builder.h"

namespace lockstep::parse {
namespace {

// A call's start is its last member's, on that one's clock, and so may lie a little after its end.
constexpr Nanos kClockError = 10ms;
// Sums and differences of times within these cannot overflow.
constexpr Interval kPlausibleTimes{-24h, Nanos(4'000'000'000'000'000'000)};

// Writes the trace of one worker.
class WorkerTrace {
 public:
  WorkerTrace(EventSink& sink, const Classifier& classifier, const Worker& worker, int32_t world_size)
      : builder_(sink, classifier), process_(fmt::format("rank {}", worker.rank.value)) {
    TraceHeader& header = builder_.info().header;
    header.profiler = Profiler::kTimeline;
    header.rank = worker.rank;
    header.world_size = world_size;
  }

  void add_work(Interval span, int32_t tid, const Operation& operation, const std::string& text,
                const Classifier& classifier) {
    const auto [name, is_new] = names_.try_emplace({operation.name, Op::kOther});
    if (is_new) {
      Name work{.text = text, .kind = EventKind::kKernel};
      classifier.apply_rules(work);
      name->second = builder_.add_name(std::move(work));
    }
    add(span, name->second, std::to_string(tid), -1);
  }

  void add_call(Interval span, int32_t tid, const Operation& operation, const std::string& text,
                const Group& group, TraceRank peer) {
    const Op op = operation.meaning.op;
    const auto [name, is_new] = names_.try_emplace({operation.name, op});
    if (is_new) {
      name->second = builder_.add_name(
          {.text = text, .kind = EventKind::kKernel, .role = Role::kCommunication, .op = op});
    }
    std::vector<Group>& groups = builder_.info().groups;
    const auto [row, is_unlisted] = groups_.try_emplace(operation.group, static_cast<int32_t>(groups.size()));
    if (is_unlisted) groups.push_back(group);
    add(span, name->second, std::to_string(tid),
        builder_.add_call({.op = op, .group = row->second, .peer = peer}));
  }

  void mark_unrecorded_calls(Interval span) {
    if (span.length() <= 0ns) return;
    if (!unrecorded_calls_) {
      unrecorded_calls_ = builder_.add_name(
          {.text = "unrecorded calls", .kind = EventKind::kAnnotation, .role = Role::kCommOperator});
    }
    add(span, *unrecorded_calls_, "steps", -1);
  }

  // Once for each step, however often it is called.
  void mark_step(Interval span, int32_t number) {
    if (std::exchange(last_step_, number) == number) return;
    add(span,
        builder_.add_name({.text = fmt::format("ProfilerStep#{}", number),
                           .kind = EventKind::kAnnotation,
                           .role = Role::kProfilerStep,
                           .step_number = number}),
        "steps", -1);
  }

  [[nodiscard]] TraceInfo finish() && {
    TraceInfo info = std::move(builder_).finish();
    info.header.process.clear();  // the file has no process ids
    return info;
  }

 private:
  void add(Interval span, NameId name, std::string_view thread, int32_t args) {
    if (!is_plausible_duration(span.length())) {
      ++builder_.info().header.dropped_events;
      return;
    }
    builder_.add({.start = span.begin,
                  .duration = span.length(),
                  .name = name,
                  .track = builder_.intern_track(process_, thread),
                  .args = args});
  }

  TraceBuilder builder_;
  std::string process_;
  std::map<std::pair<int32_t, Op>, NameId> names_;
  std::map<int32_t, int32_t> groups_;  // the trace's row for each of the file's
  std::optional<NameId> unrecorded_calls_;
  int32_t last_step_ = -1;
};

Interval span_of(std::span<const Operation> step) {
  Interval span = step.front().span;
  for (const Operation& operation : step)
    span = {std::min(span.begin, operation.span.begin), std::max(span.end, operation.span.end)};
  return span;
}

// A file may count each step's times from 0. Such steps are laid one after another.
Nanos delay_to_follow(Interval step, Nanos previous_end) {
  const bool fits = previous_end <= kPlausibleTimes.end - step.length();
  return step.begin < previous_end && fits ? previous_end - step.begin : 0ns;
}

}  // namespace

bool is_timeline_operation(const RawEvent& event) {
  return event.category == event.name && !event.arg("step").empty() && !event.arg("seq_id").empty();
}

const OperationTimelineHandler::Kind& OperationTimelineHandler::kind_of(std::string_view token) {
  if (const auto known = kinds_.find(token); known != kinds_.end()) return known->second;
  name_budget_.add(token.size());
  Kind kind{.name = static_cast<int32_t>(names_.size())};
  kind.meanings = meanings_of_operation(names_.emplace_back(decode_scalar(token)));
  return kinds_.emplace(token, std::move(kind)).first->second;
}

bool OperationTimelineHandler::on_event(const RawEvent& event) {
  if (event.phase == "\"M\"") layout_.note_metadata(event);
  if (event.phase != "\"X\"") return true;
  const std::optional<Nanos> start = parse_microseconds(event.ts);
  const std::optional<Nanos> duration = parse_microseconds(event.dur);
  const int64_t step = leading_integer(event.arg("step")).value_or(-1);
  if (!start || !duration || event.name.empty() || step < 0 || step > std::numeric_limits<int32_t>::max())
    return false;
  if ((!is_plausible_duration(*duration) && !is_plausible_duration(*duration + kClockError)) ||
      *start < kPlausibleTimes.begin) {
    ++dropped_;
    return true;
  }

  const Nanos end = *start + *duration;
  const Kind& kind = kind_of(event.name);
  for (const OperationMeaning meaning : kind.meanings) {
    const std::optional<int32_t> thread = layout_.note_operation(event, meaning);
    if (!thread) return false;
    operations_.push_back({.span = {std::min(*start, end), end},
                           .step = static_cast<int32_t>(step),
                           .name = kind.name,
                           .thread = *thread,
                           .meaning = meaning});
  }
  return true;
}

void OperationTimelineHandler::assign_workers(const WorkerLayout::Plan& plan) {
  for (Operation& operation : operations_) operation.worker = plan.worker_of_thread[operation.thread];
  dropped_ += static_cast<int64_t>(
      std::erase_if(operations_, [](const Operation& operation) { return operation.worker < 0; }));
  if (std::ranges::count(names_, "forward-compute") == 0) return;
  std::erase_if(operations_,
                [&](const Operation& operation) { return names_[operation.name] == "forward-backward"; });
}

Reading OperationTimelineHandler::finish(PartSinks& sinks, const Classifier& classifier) && {
  const WorkerLayout::Plan plan = layout_.plan();
  if (plan.workers.size() > kMaxParts) {
    return Rejection{Rejection::kBrokenTrace,
                     fmt::format("the timeline holds more than the limit of {} workers. Export fewer of its "
                                 "data-parallel or tensor-parallel ranks.",
                                 kMaxParts)};
  }
  assign_workers(plan);
  if (operations_.empty()) return std::vector<TraceInfo>();
  std::ranges::stable_sort(
      operations_, {}, [](const Operation& operation) { return std::pair(operation.step, operation.span); });
  const OperationCalls calls(plan.workers, operations_);

  std::deque<WorkerTrace> workers;
  for (const Worker& worker : plan.workers)
    workers.emplace_back(sinks.of(workers.size()), classifier, worker, plan.world_size);
  Nanos previous_end = Nanos::min();
  for (const std::span<Operation> step : chunks_by(operations_, &Operation::step)) {
    calls.find_meetings(step);
    restore_waits(step);
    const Interval whole = span_of(step);
    const Nanos delay = delay_to_follow(whole, previous_end);
    previous_end = whole.end + delay;
    for (const Operation& operation : step) {
      WorkerTrace& worker = workers[operation.worker];
      worker.mark_step(whole.shifted(delay), operation.step);
      if (!operation.happened) continue;
      const Interval span = operation.span.shifted(delay);
      if (operation.meaning.follows_loss) worker.mark_unrecorded_calls({operation.ready + delay, span.begin});
      const int32_t tid = layout_.threads()[operation.thread].tid;
      if (operation.group < 0) {
        worker.add_work(span, tid, operation, names_[operation.name], classifier);
      } else {
        worker.add_call(span, tid, operation, names_[operation.name], calls.group(operation.group),
                        operation.peer < 0 ? kNoRank : plan.workers[operation.peer].rank);
      }
    }
  }

  std::vector<TraceInfo> traces;
  traces.reserve(workers.size());
  for (WorkerTrace& worker : workers) traces.push_back(std::move(worker).finish());
  traces.front().header.dropped_events += dropped_;
  return traces;
}

}  // namespace lockstep::parse
