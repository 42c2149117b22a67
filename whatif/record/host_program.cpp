#include "whatif/record/host_program.h"

#include <map>

#include "whatif/record/program_writer.h"

namespace lockstep::whatif {
namespace {

using Cause = ProgramWriter::Cause;
using timeline::Call;

// A shorter pause is only Python going from one operator to the next.
constexpr Nanos kShortestBlock = 200us;
// Gloo's workers run operators too, such as the copies that end an all-gather.
constexpr double kMostBusyWhenBlocked = 0.2;

// Nothing if the host worked on.
std::optional<Nanos> blocked_since(const Call& call, const IntervalSet& busy) {
  const auto next = std::ranges::lower_bound(busy.parts(), call.span.end, {}, &Interval::begin);
  const Nanos idle_since =
      next == busy.parts().begin() ? call.span.begin : std::max(call.span.begin, std::prev(next)->end);
  if (call.span.end - idle_since >= std::min(kShortestBlock, call.span.length() / 2)) return idle_since;
  if (ratio(busy.length_within(call.span), call.span.length()) <= kMostBusyWhenBlocked)
    return call.span.begin;
  return std::nullopt;
}

class HostBuilder {
 public:
  HostBuilder(const timeline::Timeline& timeline, const timeline::Step& step)
      : timeline_(timeline), end_(step.host.end), writer_(timeline, step) {}

  void issue(const Call& call) {
    finish_calls_until(call.span.begin);
    // A call that starts while the host is blocked was issued before, and has stood in a queue.
    Nanos issued = call.span.begin;
    for (const auto& [end, running] : running_)
      issued = std::min(issued, running.blocked_since.value_or(issued));
    writer_.run_host_until(issued);

    ProgramWriter::Causes causes{writer_.host()};
    const auto [lane, is_new] = lanes_.try_emplace(call.lane, Lane{static_cast<uint16_t>(lanes_.size() + 1)});
    if (!is_new && lane->second.last.end <= call.span.begin) causes.push_back(lane->second.last);
    lane->second.last = writer_.add_call({.stream = lane->second.stream}, call, causes);
    running_.emplace(call.span.end, Running{lane->second.last, blocked_since(call, timeline_.busy)});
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
      writer_.block_host_until(call.end, {call});
    }
  }

  const timeline::Timeline& timeline_;
  Nanos end_;
  ProgramWriter writer_;
  std::map<uint64_t, Lane> lanes_;
  std::multimap<Nanos, Running> running_;  // by their ends
  ProgramWriter::Causes hidden_;           // the step needs these by its end
};

}  // namespace

Program host_program(const timeline::Timeline& timeline, const timeline::Step& step) {
  HostBuilder builder(timeline, step);
  for (auto call = std::ranges::lower_bound(timeline.calls, step.host.begin, {}, &Call::issued);
       call != timeline.calls.end() && call->issued < step.host.end; ++call) {
    if (call->timed) builder.issue(*call);
  }
  return std::move(builder).finish();
}

}  // namespace lockstep::whatif
