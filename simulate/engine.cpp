#include "simulate/engine.h"

#include <algorithm>

#include "simulate/dice.h"

namespace lockstep::simulate {
namespace {

using namespace std::chrono_literals;

constexpr Nanos kLocalLatency = 5us;
constexpr Nanos kNetworkLatency = 18us;
constexpr Nanos kLaunchLatency = 4us;
constexpr Nanos kKernelGap = 1us;

// Noise, as a share of the time that it applies to.
constexpr double kDeviceDeviation = 0.01;
constexpr double kKernelDeviation = 0.015;
constexpr double kHostDeviation = 0.04;
constexpr double kMeanHostJitter = 0.1;
constexpr double kMeanTransferJitter = 0.02;
// How long after a transfer's end a kernel may end.
constexpr Nanos kMostRankLag = 5us;
constexpr Nanos kMeanHostLag = 8us;

Nanos delay_at(const std::vector<Incident>& incidents, int instruction) {
  Nanos delay{};
  for (const Incident& incident : incidents)
    if (incident.instruction == instruction) delay += incident.length;
  return delay;
}

// One member's time on a link that is idle and healthy.
Nanos ideal_transfer_time(const Call& call, const Link& link, const Job& job) {
  const auto members = static_cast<double>(link.members.size());
  const bool ring = !call.peer && call.verb != Verb::kAllToAll;
  const bool reduces = call.verb == Verb::kAllReduce || call.verb == Verb::kCustomAllReduce;
  double bytes = static_cast<double>(std::max(call.elements_in, call.elements_out)) *
                 (call.element == Element::kFloat ? 4 : 2);
  if (!call.peer) bytes *= (reduces ? 2 : 1) * (members - 1) / members;
  const double local = job.scale_up_gbps * 1e9 / 8;
  const double network = std::min(job.scale_out_gbps * 1e9 / 8 * (ring ? link.adapters : 1), local);
  return scaled(1s, bytes / (link.leaves_host ? network : local));
}

// Grows with the depth of a tree over the members.
Nanos latency(const Link& link) {
  Nanos time{};
  for (size_t reached = 1; reached < link.members.size(); reached *= 2)
    time += link.leaves_host ? kNetworkLatency : kLocalLatency;
  return time;
}

class Engine {
 public:
  Engine(const Layout& layout, const Conditions& conditions)
      : layout_(layout),
        conditions_(conditions),
        noise_(layout.job().noise),
        dice_(Dice(layout.job().seed).of(conditions.steps().first.value)),
        meetings_(layout.links().size()),
        runnable_(layout.ranks()) {
    const Dice lasting(layout.job().seed);
    for (const Rank rank : layout.ranks()) {
      Program program = layout.job().serving ? serving_program(layout, conditions.steps(), rank)
                                             : training_program(layout, conditions, rank);
      states_.push_back(
          {.device_pace = 1 + noise_ * kDeviceDeviation * lasting.of(Topic::kDeviceSpeed, rank.value).bell(),
           .host_pace =
               1 + noise_ * kHostDeviation * lasting.of(Topic::kHostSpeed, layout.host(rank).value).bell(),
           .host_dice = dice_.of(Topic::kHostJitter, rank.value),
           .kernel_dice = dice_.of(Topic::kKernelJitter, rank.value),
           .stream_positions = std::vector<size_t>(program.streams.size())});
      std::vector<Timing> timings(program.instructions.size());
      run_.push_back({std::move(program), std::move(timings)});
    }
  }

  Run run() && {
    while (!runnable_.empty()) {
      const Rank rank = runnable_.back();
      runnable_.pop_back();
      advance(rank);
    }
    for (const RankRun& rank : run_)
      if (rank.finish() == kNotYet) throw std::logic_error("the simulated job has a deadlock");
    return std::move(run_);
  }

 private:
  struct RankState {
    double device_pace = 1;
    double host_pace = 1;
    Dice host_dice;
    Dice kernel_dice;
    std::vector<size_t> stream_positions;
    int host_position = 0;
    Nanos host_time{};
  };

  struct Arrival {
    Rank rank;
    int instruction = 0;
  };

  // Members use a link in the same order and on one stream each, so it has one open transfer at a time.
  struct Meeting {
    std::vector<Arrival> arrivals;
    int completed = 0;
  };

  void advance(Rank rank) {
    for (bool moved = true; moved;) {
      moved = false;
      while (step_host(rank)) moved = true;
      for (size_t stream = 0; stream < run_[rank.value].program.streams.size(); ++stream)
        while (step_stream(rank, stream)) moved = true;
    }
  }

  // Runs the host's next instruction, unless it must wait.
  bool step_host(Rank rank) {
    auto& [program, timings] = run_[rank.value];
    RankState& state = states_[rank.value];
    const int index = state.host_position;
    if (index == std::ssize(timings)) return false;
    const Instruction& instruction = program.instructions[index];
    const bool blocks = instruction.action == Action::kSynchronize && instruction.after != kNone;
    const Nanos awaited = blocks ? timings[instruction.after].device_end : Nanos{};
    if (awaited == kNotYet) return false;

    const Condition& condition = conditions_.at(rank, instruction.step);
    const double pace =
        state.host_pace * (1 + noise_ * kMeanHostJitter * state.host_dice.of(index).long_tail());
    const Nanos busy = instruction.action == Action::kLoad
                           ? scaled(instruction.host_time, pace) + condition.loader_delay
                           : scaled(instruction.host_time, pace * condition.host_time);
    timings[index].host_start = state.host_time + delay_at(condition.pauses, index);
    timings[index].host_end = state.host_time =
        std::max(timings[index].host_start + busy, awaited + kLaunchLatency);
    ++state.host_position;
    return true;
  }

  // Starts or retires the stream's next instruction, unless it must wait.
  bool step_stream(Rank rank, size_t stream) {
    auto& [program, timings] = run_[rank.value];
    RankState& state = states_[rank.value];
    const std::vector<int>& queue = program.streams[stream];
    size_t& position = state.stream_positions[stream];
    if (position == queue.size() || queue[position] >= state.host_position) return false;
    const int index = queue[position];
    Timing& timing = timings[index];
    if (timing.device_start != kNotYet) {
      if (timing.device_end == kNotYet) return false;
      ++position;
      return true;
    }

    const Instruction& instruction = program.instructions[index];
    const Nanos awaited = instruction.after == kNone ? Nanos{} : timings[instruction.after].device_end;
    if (awaited == kNotYet) return false;
    const Nanos ready = std::max(awaited, position == 0 ? Nanos{} : timings[queue[position - 1]].device_end);
    if (instruction.action == Action::kStreamWait) {
      timing.device_start = timing.device_end = ready;
      return true;
    }
    timing.device_start = std::max(ready + kKernelGap, timing.host_end + kLaunchLatency);
    if (instruction.action == Action::kCall) {
      arrive(program.calls[instruction.call].link, {rank, index});
    } else {
      const double jitter = 1 + noise_ * kKernelDeviation * state.kernel_dice.of(index).bell();
      const double pace = state.device_pace * jitter * conditions_.at(rank, instruction.step).kernel_time;
      timing.device_end = timing.device_start + scaled(instruction.kernel_time, pace);
    }
    return true;
  }

  void arrive(LinkId link, Arrival arrival) {
    Meeting& meeting = meetings_[link.value];
    meeting.arrivals.push_back(arrival);
    if (meeting.arrivals.size() < layout_.links()[link.value].members.size()) return;
    transfer(link, meeting);
    meeting.arrivals.clear();
    ++meeting.completed;
  }

  void transfer(LinkId id, const Meeting& meeting) {
    const Link& link = layout_.links()[id.value];
    Nanos begin{};
    Nanos stall{};
    double slowest = 1;
    for (const auto [rank, index] : meeting.arrivals) {
      const Condition& condition = conditions_.at(rank, run_[rank.value].program.instructions[index].step);
      begin = std::max(begin, run_[rank.value].timings[index].device_start);
      stall += delay_at(condition.flaps, index);
      if (layout_.uses_network(id)) slowest = std::max(slowest, condition.network_time);
    }

    const Dice dice = dice_.of(Topic::kTransfer, id.value, meeting.completed);
    const double jitter = 1 + noise_ * kMeanTransferJitter * dice.long_tail();
    for (const auto [rank, index] : meeting.arrivals) {
      auto& [program, timings] = run_[rank.value];
      const Call& call = program.calls[program.instructions[index].call];
      Nanos lag = scaled(kMostRankLag, dice.of(Topic::kRankLag, rank.value).uniform());
      if (link.leaves_host)
        lag += scaled(kMeanHostLag, dice.of(Topic::kHostLag, layout_.host(rank).value).long_tail());
      // A sender is done when its last bytes leave, not when they arrive.
      const Nanos flight = call.verb == Verb::kSend ? Nanos{} : latency(link);
      timings[index].device_end = begin + stall + flight + scaled(lag, noise_) +
                                  scaled(ideal_transfer_time(call, link, layout_.job()), slowest * jitter);
      runnable_.push_back(rank);
    }
  }

  const Layout& layout_;
  const Conditions& conditions_;
  double noise_;
  Dice dice_;
  Run run_;
  std::vector<RankState> states_;
  std::vector<Meeting> meetings_;
  std::vector<Rank> runnable_;
};

}  // namespace

Run execute(const Layout& layout, const Conditions& conditions) { return Engine(layout, conditions).run(); }

}  // namespace lockstep::simulate
