#include "stages/diagnose/profile.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/algorithms.h"
#include "core/statistics.h"

namespace lockstep::diagnose {
namespace {

using timeline::Call;
using timeline::Timeline;

constexpr size_t kMostListed = 32;
constexpr double kLeastTraceable = 0.8;

struct StepCalls {
  int64_t issued = 0;
  int64_t timed = 0;
  uint64_t message_order = 0;
};

std::map<StepId, StepCalls> calls_by_step(const Timeline& timeline) {
  std::map<StepId, StepCalls> steps;
  for (const Call& call : timeline.calls) {
    if (!call.step.valid()) continue;
    StepCalls& step = steps[call.step];
    // All but the first stage open a step by receiving.
    if (is_point_to_point(call.op))
      step.message_order = hash_combine(step.message_order, call.op, step.issued == 0);
    ++step.issued;
    if (call.timed) ++step.timed;
  }
  return steps;
}

template <class T>
std::vector<T> listed(const std::set<T>& items) {
  return {items.begin(),
          std::next(items.begin(), static_cast<ptrdiff_t>(std::min(items.size(), kMostListed)))};
}

Program program_of(const Timeline& timeline, std::span<const align::CallTiming> timings,
                   const std::map<StepId, StepCalls>& steps) {
  std::map<Op, size_t> uses;
  std::set<GroupKey> groups;
  std::set<GroupKey> message_groups;
  std::set<TraceRank> partners;
  for (size_t i = 0; i < timings.size(); ++i) {
    const Call& call = timeline.calls[i];
    ++uses[call.op];
    if (is_point_to_point(call.op)) message_groups.insert(call.group);
    if (!is_point_to_point(call.op) && timings[i].matched()) groups.insert(timings[i].group);
    if (call.peer != kNoRank) partners.insert(call.peer);
  }

  Program program{.groups = listed(groups)};
  for (const auto& [op, count] : uses) {
    if (2 * count < timeline.steps.size()) continue;
    // A lost batch can leave a bare kernel among a rank's sends and receives.
    program.ops |= uint64_t{1} << static_cast<unsigned>(is_point_to_point(op) ? Op::kSendRecv : op);
    if (is_point_to_point(op)) program.message_order = 1;
  }
  const std::vector<StepCalls> counts = project(steps, [](const auto& entry) { return entry.second; });
  if (!counts.empty())
    program.calls_per_step =
        median(project(counts, [](const StepCalls& step) { return static_cast<double>(step.issued); }));
  if (program.message_order == 0) return program;

  if (!counts.empty()) program.message_order |= most_common(project(counts, &StepCalls::message_order));
  program.partners = listed(partners);
  message_groups.erase(kNoGroup);
  for (const Group& group : timeline.groups) {
    if (message_groups == std::set{group.key()}) program.message_group = group.members;
  }
  return program;
}

}  // namespace

RankProfile profile_rank(const Timeline& timeline, std::span<const align::CallTiming> timings,
                         const Accounts& accounts, const align::Clocks& clocks) {
  const align::Clock clock = clocks.of({CaptureId(0), timeline.rank});
  const Nanos first_call = timeline.calls.empty() ? 0ns : timeline.calls.front().span.end;
  const std::map<StepId, StepCalls> calls = calls_by_step(timeline);
  RankProfile profile{.row = {.rank = timeline.rank,
                              .clock_offset = first_call - clock.corrected(first_call),
                              .clock_drift = clock.ahead.drift,
                              .clock_error = clock.error},
                      .program = program_of(timeline, timings, calls),
                      .whole = timeline.whole,
                      .on_device = timeline.on_device,
                      .kernels = timeline.kernels};

  for (size_t i = 0; i < timings.size(); ++i) {
    const Call& call = timeline.calls[i];
    if (!call.timed || is_point_to_point(call.op)) continue;
    ++profile.row.calls;
    if (!timings[i].matched()) continue;
    ++profile.row.matched_calls;
    profile.row.wait += timings[i].wait;
    profile.row.transfer += call.span.length() - timings[i].wait;
  }
  const auto matched = static_cast<double>(std::ranges::count_if(timings, &align::CallTiming::matched));
  profile.traceable = matched > kLeastTraceable * static_cast<double>(timings.size());

  // Where kernels are often lost, a typical step lacks some.
  const double full_count =
      calls.empty()
          ? 0
          : quantile(project(calls, [](const auto& step) { return static_cast<double>(step.second.issued); }),
                     0.9);
  for (const timeline::Step& step : timeline.steps) {
    StepRow& row = profile.steps.emplace_back(accounts.row_for(step));
    row.start = clocks.of({step.capture, timeline.rank}).corrected(row.start);
    const auto found = calls.find(step.id);
    const bool intact = found == calls.end() || (found->second.timed == found->second.issued &&
                                                 static_cast<double>(found->second.timed) >= full_count);
    profile.facts.push_back({step.capture, step.load, step.silence, step.inner, intact});
  }
  return profile;
}

}  // namespace lockstep::diagnose
