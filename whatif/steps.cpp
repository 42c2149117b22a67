#include "whatif/steps.h"

#include <utility>

#include "core/algorithms.h"
#include "core/messages.h"
#include "core/statistics.h"

namespace lockstep::whatif {
namespace {

struct Census {
  struct Step {
    int64_t ranks = 0;
    Nanos total{};
    size_t calls = 0;

    void serialize(auto& archive) { archive(ranks, total, calls); }
  };
  std::map<StepId, Step> steps;

  void merge(const Census& other) {
    for (const auto& [id, step] : other.steps)
      steps[id] = {steps[id].ranks + step.ranks, steps[id].total + step.total, steps[id].calls + step.calls};
  }
  void serialize(auto& archive) { archive(steps); }
};

// Collective. In order.
std::vector<StepId> choose_steps(Exchange& exchange, std::span<const Program> programs, size_t most,
                                 bool keeps_unlike) {
  Census census;
  for (const Program& program : programs)
    census.merge({{{program.step, {1, program.mark.length(), program.parts.size()}}}});
  census = merge_at_root(exchange, std::move(census));

  std::vector<StepId> chosen;
  int64_t most_ranks = 0;
  for (const auto& [id, step] : census.steps) {
    if (step.total <= 0ns || step.ranks < most_ranks) continue;
    if (std::exchange(most_ranks, step.ranks) < step.ranks) chosen.clear();
    chosen.push_back(id);
  }
  const auto calls_of = [&](StepId id) { return census.steps[id].calls; };
  const bool are_alike = std::ranges::adjacent_find(chosen, std::not_equal_to(), calls_of) == chosen.end();
  if (chosen.size() > most && (are_alike || !keeps_unlike)) {
    const auto length_of = [&](StepId id) { return as_double(census.steps[id].total); };
    const double usual = median(project(chosen, length_of));
    std::ranges::stable_sort(
        chosen, {}, [&](StepId id) { return std::pair(calls_of(id) == 0, std::abs(length_of(id) - usual)); });
    chosen.resize(most);
    std::ranges::sort(chosen);
  }
  return broadcast(exchange, std::move(chosen));
}

std::vector<std::vector<Program>> gather_by_step(Exchange& exchange, std::vector<Program> programs) {
  programs = gather(exchange, std::move(programs));
  std::ranges::sort(programs, {},
                    [](const Program& program) { return std::pair(program.step, program.rank); });
  return project(chunks_by(programs, &Program::step), [](std::span<Program> step) {
    return std::vector<Program>(std::move_iterator(step.begin()), std::move_iterator(step.end()));
  });
}

}  // namespace

std::vector<std::vector<Program>> gather_steps(Exchange& exchange, std::vector<Program> programs,
                                               size_t most) {
  const std::vector<StepId> chosen = choose_steps(exchange, programs, most, false);
  std::erase_if(programs,
                [&](const Program& program) { return !std::ranges::binary_search(chosen, program.step); });
  return gather_by_step(exchange, std::move(programs));
}

std::vector<std::vector<Program>> gather_copies_of_steps(Exchange& exchange,
                                                         std::span<const Program> programs, size_t most) {
  const std::vector<StepId> chosen = choose_steps(exchange, programs, most, true);
  std::vector<Program> copies;
  std::ranges::copy_if(programs, std::back_inserter(copies), [&](const Program& program) {
    return std::ranges::binary_search(chosen, program.step);
  });
  return gather_by_step(exchange, std::move(copies));
}

}  // namespace lockstep::whatif
