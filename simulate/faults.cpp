#include "simulate/faults.h"

#include <algorithm>
#include <cmath>

#include "simulate/dice.h"

namespace lockstep::simulate {
namespace {

constexpr double kSizeTolerance = 0.01;
constexpr int kMostTrials = 40;
constexpr int kStepsPerPause = 4;
constexpr double kTypicalHostSlack = 12;
// A scalar's transfer is too brief for a link to drop in.
constexpr int64_t kFewestFlapElements = 1024;

// One fault in one capture.
struct Injection {
  FaultKind kind;
  std::vector<Rank> ranks;
  Steps steps;
  std::vector<Site> sites;
  Nanos healthy_step{};
};

bool is_sporadic(FaultKind kind) { return kind == FaultKind::kPause || kind == FaultKind::kFlap; }

// A strength of 1 doubles what the fault scales, or adds a delay of one healthy step.
void apply(const Injection& injection, double strength, Conditions& conditions) {
  const Nanos delay = scaled(injection.healthy_step, strength);
  for (const Site& site : injection.sites) {
    Condition& condition = conditions.at(site.rank, site.step);
    (injection.kind == FaultKind::kPause ? condition.pauses : condition.flaps)
        .push_back({site.instruction, delay});
  }
  for (const Rank rank : injection.ranks) {
    for (Step step = injection.steps.first; step < injection.steps.end; ++step.value) {
      Condition& condition = conditions.at(rank, step);
      switch (injection.kind) {
        case FaultKind::kCompute: condition.kernel_time *= 1 + strength; break;
        case FaultKind::kData: condition.loader_delay += delay; break;
        case FaultKind::kHost: condition.host_time *= 1 + strength; break;
        case FaultKind::kNetwork: condition.network_time *= 1 + strength; break;
        case FaultKind::kStage: condition.mlp_width *= 1 + strength; break;
        case FaultKind::kImbalance: condition.tokens *= 1 + strength; break;
        case FaultKind::kPause:
        case FaultKind::kFlap: break;
      }
    }
  }
}

std::vector<int> instructions_in(const Program& program, Step step, const auto& wanted) {
  std::vector<int> found;
  for (int index = 0; index < std::ssize(program.instructions); ++index)
    if (program.instructions[index].step == step && wanted(program.instructions[index]))
      found.push_back(index);
  return found;
}

int pick(const std::vector<int>& choices, Dice dice) {
  return choices[dice.below(static_cast<int>(choices.size()))];
}

// The steps are cut into equal spans, and each rank pauses once in each, before some operator.
std::vector<Site> place_pauses(const Injection& injection, const Run& healthy, Dice dice) {
  const int steps = injection.steps.count();
  const int pauses = std::min(steps, std::max(2, steps / kStepsPerPause));
  std::vector<Site> sites;
  for (const Rank rank : injection.ranks) {
    for (int pause = 0; pause < pauses; ++pause) {
      const Dice own = dice.of(rank.value, pause);
      const Step step{injection.steps.first.value + pause * steps / pauses + own.below(steps / pauses)};
      const std::vector<int> launches =
          instructions_in(healthy[rank.value].program, step, [](const Instruction& at) {
            return at.action == Action::kLaunchGraph || (at.action == Action::kKernel && !at.in_graph);
          });
      // After the step's last launch, a pause would fall into the next step or out of the capture.
      sites.push_back({rank, step, pick({launches.begin(), launches.end() - 1}, own.of(0))});
    }
  }
  return sites;
}

// Picks a collective that uses the network, if the rank has any.
Site place_flap(const Injection& injection, const Layout& layout, const Run& healthy, Dice dice) {
  const Rank rank = injection.ranks.front();
  const Program& program = healthy[rank.value].program;
  const Step step{injection.steps.first.value + dice.below(injection.steps.count())};
  const auto call_at = [&](int index) -> const Call& {
    return program.calls[program.instructions[index].call];
  };
  const std::vector<int> collectives = instructions_in(program, step, [&](const Instruction& at) {
    return at.action == Action::kCall && !program.calls[at.call].peer &&
           program.calls[at.call].elements_in >= kFewestFlapElements;
  });
  std::vector<int> remote = collectives;
  std::erase_if(remote, [&](int index) { return !layout.uses_network(call_at(index).link); });
  const int chosen = pick(remote.empty() ? collectives : remote, dice.of(0));
  return {rank, step, chosen, call_at(chosen).axis};
}

// Serving replicas do not wait for each other, so a job's length is that of the ranks in question.
Nanos mean_finish(const Run& run, const std::vector<Rank>& ranks) {
  Nanos sum{};
  for (const Rank rank : ranks) sum += run[rank.value].finish();
  return sum / std::ssize(ranks);
}

// Finds where `share_of_goal`, which rises from 0, reaches 1. It is flat while slack hides the fault and
// nearly straight after that, so secants find the place in a few trials; bisection keeps them safe.
double solve(double guess, const auto& share_of_goal) {
  double low = 0;
  double high = INFINITY;
  double previous = 0;
  double previous_share = 0;
  for (int trial = 0; trial < kMostTrials; ++trial) {
    const double share = share_of_goal(guess);
    if (std::abs(share - 1) <= kSizeTolerance) break;
    (share < 1 ? low : high) = guess;
    const bool bracketed = std::isfinite(high);
    const double secant = guess + (1 - share) * (guess - previous) / (share - previous_share);
    previous = guess;
    previous_share = share;
    if (secant > low && secant < (bracketed ? high : 8 * guess))
      guess = secant;
    else
      guess = bracketed ? (low + high) / 2 : 8 * guess;
  }
  return guess;
}

double strength_for(const Injection& injection, double size, const Layout& layout, const Conditions& healthy,
                    Nanos healthy_finish) {
  const Seconds goal = injection.healthy_step * size * injection.steps.count();
  // Launches run far ahead of the device, so a host must be several times slower before it shows.
  const double guess = injection.kind == FaultKind::kHost ? kTypicalHostSlack : size;
  return solve(guess, [&](double strength) {
    Conditions conditions = healthy;
    apply(injection, strength, conditions);
    return (mean_finish(execute(layout, conditions), injection.ranks) - healthy_finish) / goal;
  });
}

}  // namespace

Run Injector::run(const Capture& capture) {
  const Job& job = layout_.job();
  const Conditions healthy(job.ranks(), capture.simulated());
  Conditions faulty = healthy;
  Run healthy_run;

  for (size_t index = 0; index < job.faults.size(); ++index) {
    const Fault& fault = job.faults[index];
    Injection injection{fault.kind, layout_.ranks_of(fault.target),
                        is_sporadic(fault.kind) ? capture.recorded_by_all() : capture.simulated()};
    injection.steps.first = std::max(injection.steps.first, fault.first_step);
    if (injection.steps.count() <= 0 || (fault.kind == FaultKind::kFlap && !sites_[index].empty())) continue;
    if (fault.kind == FaultKind::kCompute) {
      apply(injection, fault.size, faulty);
      continue;
    }

    if (healthy_run.empty()) healthy_run = execute(layout_, healthy);
    const Nanos healthy_finish = mean_finish(healthy_run, injection.ranks);
    injection.healthy_step = healthy_finish / capture.simulated().count();
    const Dice dice = Dice(job.seed).of(Topic::kIncident, index, injection.steps.first.value);
    if (fault.kind == FaultKind::kPause) injection.sites = place_pauses(injection, healthy_run, dice);
    if (fault.kind == FaultKind::kFlap) injection.sites = {place_flap(injection, layout_, healthy_run, dice)};
    sites_[index].insert(sites_[index].end(), injection.sites.begin(), injection.sites.end());
    apply(injection, strength_for(injection, fault.size, layout_, healthy, healthy_finish), faulty);
  }
  healthy_run.clear();
  return execute(layout_, faulty);
}

}  // namespace lockstep::simulate
