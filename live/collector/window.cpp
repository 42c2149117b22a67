#include "live/collector/window.h"

#include <ranges>

#include "core/algorithms.h"
#include "core/statistics.h"
#include "stages/diagnose/diagnose.h"
#include "stages/parse/probed_trace.h"

namespace lockstep::live {
namespace {

using History = std::deque<ProbedCall>;

constexpr Nanos kShortestStep = 12ms;
constexpr size_t kFewestCalls = 6;
constexpr size_t kCallsForPattern = 2048;
constexpr size_t kLeastRepeats = 3;
// A call that comes only now and then, as for logging, does not break a pattern.
constexpr size_t kCallsPerStray = 5;
constexpr size_t kTurnsTimed = 9;

std::vector<uint64_t> latest_signatures(const History& history, size_t count, bool with_sizes) {
  std::vector<uint64_t> signatures;
  for (ProbedCall call : history | std::views::reverse | std::views::take(count)) {
    if (!with_sizes) call.size = kUnknownSize;
    signatures.push_back(signature_of(call));
  }
  return signatures;
}

bool repeats_after(std::span<const uint64_t> signatures, size_t period) {
  if (period * kLeastRepeats > signatures.size()) return false;
  size_t strays_left = (signatures.size() - period) / kCallsPerStray;
  for (size_t i = period; i < signatures.size(); ++i) {
    if (signatures[i] != signatures[i - period] && strays_left-- == 0) return false;
  }
  return true;
}

// 1 if there is none. A server's sizes follow its requests.
size_t period_of(const History& history) {
  for (const bool with_sizes : {true, false}) {
    const std::vector<uint64_t> signatures = latest_signatures(history, kCallsForPattern, with_sizes);
    for (size_t period = 1; period * kLeastRepeats <= signatures.size(); ++period) {
      if (repeats_after(signatures, period)) return period;
    }
  }
  return 1;
}

// Where most of a rank's work lies in a few long stretches between its calls, the calls from one to the next.
// Otherwise 0. The buckets of a gradient look alike, and only this tells where a step begins.
size_t calls_between_long_work(const History& history) {
  constexpr double kMostOfTheWork = 0.7;
  std::vector<double> gaps;
  for (size_t i = history.size() - std::min(history.size() - 1, kCallsForPattern); i < history.size(); ++i)
    gaps.push_back(std::max(0.0, as_double(history[i].start - history[i - 1].end)));
  const double total = std::reduce(gaps.begin(), gaps.end());
  const double bar = std::max(2 * total / static_cast<double>(gaps.size()), 8 * median(gaps));

  std::vector<double> distances;
  double in_long = 0;
  for (size_t i = 0, last = 0; i < gaps.size(); ++i) {
    if (gaps[i] <= bar) continue;
    if (in_long > 0) distances.push_back(static_cast<double>(i - last));
    in_long += gaps[i];
    last = i;
  }
  if (distances.size() < kLeastRepeats || in_long < kMostOfTheWork * total) return 0;
  return static_cast<size_t>(median(std::move(distances)));
}

// Of a turn of so many calls, lately.
Nanos duration_of(const History& history, size_t calls) {
  std::vector<double> turns;
  for (size_t end = history.size() - 1; end >= calls && turns.size() < kTurnsTimed; end -= calls)
    turns.push_back(as_double(history[end].end - history[end - calls].end));
  return std::max(1ns, turns.empty() ? history.back().end - history.front().end : round_nanos(median(turns)));
}

// How one rank's calls are dealt to steps.
struct Ruler {
  bool by_marks = false;
  size_t period = 1;  // calls in a marked step, or in a turn of the pattern
  size_t turns = 1;   // of those in a step of the window
  int64_t shift = 0;

  [[nodiscard]] size_t calls() const { return period * turns; }
  [[nodiscard]] int64_t step_of(const ProbedCall& call) const {
    return shift + (by_marks ? call.step / static_cast<int64_t>(turns)
                             : call.position / static_cast<int64_t>(calls()));
  }
};

// 0 unless the rank still marks its steps.
size_t calls_per_mark(const History& history) {
  std::array<size_t, 2> calls{};  // of the step under way, and the one before
  for (const ProbedCall& call : std::views::reverse(history)) {
    const int64_t age = history.back().step - call.step;
    if (age > 1) return calls[0] <= kMostWindowSteps * calls[1] ? calls[1] : 0;
    ++calls[age == 1 ? 1 : 0];
  }
  return 0;
}

Ruler leading_ruler(const History& history) {
  Ruler ruler{.period = calls_per_mark(history)};
  ruler.by_marks = ruler.period > 0;
  if (!ruler.by_marks) {
    ruler.period = period_of(history);
    ruler.turns = std::max<size_t>(1, (calls_between_long_work(history) + (ruler.period / 2)) / ruler.period);
  }
  ruler.turns *= static_cast<size_t>(std::ceil(ratio(kShortestStep, duration_of(history, ruler.calls()))));
  return ruler;
}

// A rank with another program, such as another stage's, gets steps of the same length and the leader's
// numbers.
Ruler following_ruler(const History& history, const History& leader, const Ruler& lead) {
  const ProbedCall& last = history.back();
  Ruler ruler = lead;
  const auto is_in_step = [&] {
    return std::abs(ruler.step_of(last) - lead.step_of(leader.back())) <= int64_t{kMostWindowSteps / 2};
  };
  if (lead.by_marks) {
    ruler.period = std::max<size_t>(1, calls_per_mark(history));
    return ruler;
  }
  if (is_in_step() &&
      (lead.period == 1 || repeats_after(latest_signatures(history, 8 * lead.period, false), lead.period)))
    return ruler;

  const Nanos step = duration_of(leader, lead.calls());
  ruler.period = period_of(history);
  ruler.turns = std::max(1L, std::lround(ratio(step, duration_of(history, ruler.period))));
  if (!is_in_step())
    ruler.shift = lead.step_of(leader.back()) + std::lround(ratio(last.end - leader.back().end, step)) -
                  ruler.step_of(last);
  return ruler;
}

// Keeps a trace's events in memory.
struct TraceFiller final : EventSink {
  void append(Table table, std::span<const Event> chunk) override {
    trace.events[table].insert(trace.events[table].end(), chunk.begin(), chunk.end());
  }
  Trace trace;
};

}  // namespace

Window cut_window(Job& job) {
  std::vector<const LiveRank*> ranks;
  for (const auto& [number, rank] : job.ranks()) {
    if (rank.history.size() >= kFewestCalls && job.is_heard(rank)) ranks.push_back(&rank);
  }
  if (ranks.size() < 2) return {};
  const History& leader = ranks.front()->history;
  const Ruler lead = leading_ruler(leader);
  // The step before the first, and the one under way, only give their edges.
  const int64_t last = lead.step_of(leader.back());
  const int64_t first = std::max<int64_t>(
      0, last - static_cast<int64_t>(window_steps(job.roster().world_size, lead.calls())) - 1);

  Window window{.roster = {.world_size = job.roster().world_size}};
  for (const LiveRank* rank : ranks) {
    const Ruler ruler = following_ruler(rank->history, leader, lead);
    job.set_calls_per_step(rank->identity.rank, ruler.calls());
    Window::Part part{.rank = rank->identity};
    for (ProbedCall call : std::views::reverse(rank->history)) {
      const int64_t step = ruler.step_of(call);
      // A call that was open for long comes among later ones.
      if (step < first && !part.calls.empty() && part.calls.back().step == 0) break;
      if (step < first || step > last) continue;
      call.step = static_cast<int32_t>(step - first);
      part.calls.push_back(call);
      if (!part.groups.contains(call.group))
        part.groups[call.group] = rank->groups.at(call.group).shared->group;
    }
    if (part.calls.empty()) continue;
    std::ranges::reverse(part.calls);
    window.roster.hosts[part.rank.rank] = job.roster().host_of(part.rank.rank);
    window.parts.push_back(std::move(part));
  }
  return window;
}

RunResult diagnose_window(Window window) {
  RunResult run;
  if (window.parts.size() < 2) return run;
  run.captured_at = window.parts.front().calls.front().start;
  std::vector<timeline::Timeline> timelines;
  for (Window::Part& part : window.parts) {
    TraceFiller filler;
    static_cast<TraceInfo&>(filler.trace) =
        parse::trace_calls(part.rank, part.groups, std::move(part.calls), run.captured_at, filler);
    timelines.push_back(timeline::build_timeline(part.rank.rank, {&filler.trace, 1}));
  }
  SoloExchange alone;
  align::Alignment alignment = align::align({alone}, window.roster, timelines);
  diagnose::diagnose({alone}, window.roster, std::move(timelines), std::move(alignment), run);
  return run;
}

}  // namespace lockstep::live
