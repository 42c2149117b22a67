#include "whatif/record/host_program.h"

#include <map>

#include "whatif/record/program_writer.h"

namespace lockstep::whatif {
namespace {

using Cause = ProgramWriter::Cause;
using timeline::Call;

// A shorter pause is only Python going from one operator to the next.
constexpr Nanos kShortestBlock = 200us;
// On a busy machine a worker may close its span well after it has woken the host. It also runs operators of
// its own, such as the copies that end an all-gather.
constexpr double kLatestClosing = 0.25;

// When the call blocked the host; nothing if that worked on.
std::optional<Interval> blocking_of(const Call& call, const IntervalSet& busy) {
  Interval longest{};
  Nanos idle_since = call.span.begin;
  auto part = std::ranges::upper_bound(busy.parts(), call.span.begin, {}, &Interval::end);
  for (; part != busy.parts().end() && part->begin < call.span.end; idle_since = (part++)->end) {
    if (part->begin - idle_since > longest.length()) longest = {idle_since, part->begin};
  }
  const Interval last{idle_since, call.span.end};
  const Nanos length = call.span.length();
  if (longest.length() > length / 2 && ratio(call.span.end - longest.end, length) <= kLatestClosing)
    return longest;
  return last.length() >= std::min(kShortestBlock, length / 2) ? std::optional(last) : std::nullopt;
}

class HostBuilder {
 public:
  HostBuilder(const timeline::Timeline& timeline, const timeline::Step& step)
      : timeline_(timeline), end_(step.host.end), writer_(timeline, step) {}

  void issue(const Call& call, Nanos issued) {
    finish_calls_until(issued);
    // The host issues nothing while it is blocked.
    for (const auto& [end, running] : running_)
      issued = std::min(issued, running.blocked_since.value_or(issued));
    writer_.run_host_until(issued);

    ProgramWriter::Causes causes{writer_.host()};
    const auto [lane, is_new] = lanes_.try_emplace(call.lane, Lane{static_cast<uint16_t>(lanes_.size() + 1)});
    if (!is_new && lane->second.last.end <= call.span.begin) causes.push_back(lane->second.last);
    lane->second.last = writer_.add_call({.stream = lane->second.stream}, call, causes);
    const std::optional<Interval> blocking = blocking_of(call, timeline_.busy);
    running_.emplace(blocking ? blocking->end : call.span.end,
                     Running{lane->second.last, blocking ? std::optional(blocking->begin) : std::nullopt});
  }

  Program finish() && {
    finish_calls_until(end_);
    writer_.run_host_until(end_);
    writer_.block_host_until(end_, std::move(hidden_));
    return std::move(writer_).finish();
  }

 private:
  struct Lane {
    uint16_t stream = 0;
    Cause last;
  };
  struct Running {
    Cause call;
    std::optional<Nanos> blocked_since;
  };

  void finish_calls_until(Nanos time) {
    for (; !running_.empty() && running_.begin()->first <= time; running_.erase(running_.begin())) {
      const auto& [call, since] = running_.begin()->second;
      if (!since) {
        hidden_.push_back(call);
        continue;
      }
      writer_.run_host_until(*since);
      writer_.block_host_until(running_.begin()->first, {call});
    }
  }

  const timeline::Timeline& timeline_;
  Nanos end_;
  ProgramWriter writer_;
  std::map<uint64_t, Lane> lanes_;
  std::multimap<Nanos, Running> running_;  // by when the host is done with them
  ProgramWriter::Causes hidden_;           // the step needs these by its end
};

struct Issue {
  Nanos time{};
  const Call* call = nullptr;
};

// A worker's span begins when it takes the call up. For one that stood in a queue, the operators that issue
// such calls tell when that was, if there are as many of them.
std::vector<Issue> issues_in(const Trace& trace, const timeline::Timeline& timeline, Interval step) {
  std::vector<Issue> issues;
  std::map<Op, size_t> calls;
  for (auto call = std::ranges::lower_bound(timeline.calls, step.begin, {}, &Call::issued);
       call != timeline.calls.end() && call->issued < step.end; ++call) {
    if (!call->timed) continue;
    issues.push_back({call->span.begin, &*call});
    ++calls[call->op];
  }
  std::map<Op, std::vector<Nanos>> asked;
  for (const Event& mark : trace.events[Table::kMarks]) {
    if (step.overlaps(mark.span()) && trace.name(mark).role == Role::kCommOperator)
      asked[trace.name(mark).op].push_back(mark.end());
  }
  for (auto& [op, times] : asked) std::ranges::sort(times);

  std::map<Op, size_t> seen;
  std::map<uint64_t, Nanos> free_since;  // by worker
  for (auto& [time, call] : issues) {
    const size_t place = seen[call->op]++;
    const auto worker = free_since.try_emplace(call->lane, Nanos::min()).first;
    if (asked[call->op].size() == calls[call->op] && asked[call->op][place] < worker->second)
      time = std::min(time, asked[call->op][place]);
    worker->second = call->span.end;
  }
  std::ranges::stable_sort(issues, {}, &Issue::time);
  return issues;
}

}  // namespace

Program host_program(const Trace& trace, const timeline::Timeline& timeline, const timeline::Step& step) {
  HostBuilder builder(timeline, step);
  for (const auto& [time, call] : issues_in(trace, timeline, step.host)) builder.issue(*call, time);
  return std::move(builder).finish();
}

}  // namespace lockstep::whatif
