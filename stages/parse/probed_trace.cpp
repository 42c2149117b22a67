#include "stages/parse/probed_trace.h"

#include <fmt/core.h>

#include "core/algorithms.h"
#include "core/text.h"
#include "stages/parse/trace_builder.h"

namespace lockstep::parse {
namespace {

// Before each call that follows dropped records, back to the last that is known.
IntervalSet find_gaps(std::span<const ProbedCall> calls) {
  std::vector<Interval> gaps;
  for (size_t i = 1; i < calls.size(); ++i) {
    if (calls[i].has(ProbedCall::kAfterGap) && calls[i - 1].end < calls[i].start)
      gaps.push_back({calls[i - 1].end, calls[i].start});
  }
  return IntervalSet(std::move(gaps));
}

class Tracer {
 public:
  Tracer(const ProbedRank& rank, Nanos time_base, EventSink& sink)
      : builder_(sink, classifier_),
        track_(builder_.intern_track(fmt::format("{:x}", rank.ring.value), "0")) {
    builder_.info().header = {.profiler = Profiler::kProbe,
                              .rank = rank.rank,
                              .world_size = rank.world_size,
                              .host = valid_utf8(rank.host),
                              .job_id = valid_utf8(rank.job),
                              .time_base = time_base};
  }

  void add_calls(const std::map<uint16_t, Group>& groups, std::span<const ProbedCall> calls) {
    std::map<uint16_t, int32_t> rows;
    std::map<Op, NameId> names;
    std::vector<Group>& listed = builder_.info().groups;
    for (const ProbedCall& call : calls) {
      const auto [row, is_new_group] = rows.try_emplace(call.group, static_cast<int32_t>(listed.size()));
      if (is_new_group) listed.push_back(groups.at(call.group));
      const auto [name, is_new_op] = names.try_emplace(call.op);
      if (is_new_op) name->second = add_name(name_of(call.op), Role::kCommunication, call.op);
      const bool is_message = is_point_to_point(call.op);
      add(name->second, {call.start, call.end},
          builder_.add_call(
              {.op = call.op,
               .size = call.has(ProbedCall::kUneven) && has_uniform_size(call.op) ? kUnknownSize : call.size,
               .group = row->second,
               .sequence = is_message ? -1 : call.sequence,
               .peer = is_message ? TraceRank(call.peer) : kNoRank}));
    }
  }

  void add_own_work(std::span<const ProbedCall> calls, const IntervalSet& gaps) {
    std::vector<Interval> not_working(gaps.parts().begin(), gaps.parts().end());
    for (const ProbedCall& call : calls) {
      if (call.awaited > 0ns && call.awaited < call.end) not_working.push_back({call.awaited, call.end});
    }
    const Interval whole{calls.front().start, std::ranges::max(calls, {}, &ProbedCall::end).end};
    const IntervalSet working = IntervalSet({whole}).without(IntervalSet(std::move(not_working)));
    const NameId work = builder_.add_name({.text = "own work"});
    for (const Interval part : working.parts()) add(work, part);

    if (gaps.parts().empty()) return;
    const NameId dropped = add_name("dropped records", Role::kCommOperator);
    for (const Interval gap : gaps.parts()) add(dropped, gap);
    builder_.info().header.dropped_events =
        std::max<int64_t>(0, calls.back().position + 1 - calls.front().position - std::ssize(calls));
  }

  void add_steps(std::span<const ProbedCall> calls, const IntervalSet& gaps) {
    const auto steps = chunks_by(calls, &ProbedCall::step);
    // A call that runs on into the next step does not move the cut past that step's first.
    const auto end_of = [&](size_t i) {
      return std::min(std::ranges::max(steps[i], {}, &ProbedCall::end).end, steps[i + 1].front().start);
    };
    for (size_t i = 1; i + 1 < steps.size(); ++i) {
      const Interval span{end_of(i - 1), end_of(i)};
      if (span.length() <= 0ns || gaps.length_within(span) > 0ns) continue;
      const int32_t number = steps[i].front().step;
      add(add_name(fmt::format("step {}", number), Role::kProfilerStep, Op::kOther, number), span);
    }
  }

  TraceInfo finish() && { return std::move(builder_).finish(); }

 private:
  NameId add_name(std::string_view text, Role role, Op op = Op::kOther, int32_t step = -1) {
    return builder_.add_name({.text = std::string(text),
                              .kind = EventKind::kAnnotation,
                              .role = role,
                              .op = op,
                              .step_number = step});
  }

  void add(NameId name, Interval span, int32_t args = -1) {
    if (!is_plausible_duration(span.length())) return;
    builder_.add({.start = span.begin - builder_.info().header.time_base,
                  .duration = span.length(),
                  .name = name,
                  .track = track_,
                  .args = args});
  }

  Classifier classifier_;  // never asked, since every name is given its class here
  TraceBuilder builder_;
  TrackId track_;
};

}  // namespace

Group group_of(const ProbedGroup& group, int32_t world_size) {
  const bool on_host = group.library == Library::kMpi || group.library == Library::kTorchOnHost;
  return {.name = fmt::format("{:016x}", group.id),
          .description = group.name == "0" ? "world" : valid_utf8(group.name),
          .members = group.size == world_size ? RankSet::strided(0, 1, world_size) : RankSet(),
          .size = group.size,
          .backend = on_host ? Backend::kHost : Backend::kDevice};
}

TraceInfo trace_calls(const ProbedRank& rank, const std::map<uint16_t, Group>& groups,
                      std::vector<ProbedCall> calls, Nanos time_base, EventSink& sink) {
  Tracer tracer(rank, time_base, sink);
  if (!calls.empty()) {
    const IntervalSet gaps = find_gaps(calls);
    std::ranges::sort(calls, {}, &ProbedCall::position);
    tracer.add_calls(groups, calls);
    tracer.add_own_work(calls, gaps);
    tracer.add_steps(calls, gaps);
  }
  return std::move(tracer).finish();
}

}  // namespace lockstep::parse
