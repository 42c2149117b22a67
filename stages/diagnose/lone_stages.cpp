#include "stages/diagnose/lone_stages.h"

#include <set>

#include "core/algorithms.h"

namespace lockstep::diagnose {
namespace {

// Of a step. The first and last stages load data, and the others do not.
constexpr double kLeastStall = 0.1;

}  // namespace

LoneStages::LoneStages(const Survey& survey) : survey_(survey) {
  std::map<int32_t, std::vector<const RankProfile*>> stages;
  std::set<std::string_view> hosts;
  for (const RankProfile& rank : survey.ranks) {
    if (rank.row.stage >= 0 && rank.whole) stages[rank.row.stage].push_back(&rank);
    hosts.insert(rank.row.host);
  }
  for (const auto& [stage, ranks] : stages) {
    const std::string& host = ranks.front()->row.host;
    const auto is_there = [&host](const RankProfile* rank) { return rank->row.host == host; };
    is_lone_[stage] =
        ranks.size() == 1 || (hosts.size() > 1 && !host.empty() && std::ranges::all_of(ranks, is_there));
    if (!survey.steps_are_marked) continue;

    std::map<StepId, std::vector<const StepRow*>> steps;
    for (const RankProfile* rank : ranks) {
      for (const StepRow& step : rank->steps) steps[step.step].push_back(&step);
    }
    for (const auto& [id, rows] : steps) {
      const auto typical = [&rows](auto part) {
        return median(
            project(rows, [part](const StepRow* row) { return as_double(std::invoke(part, row)); }));
      };
      times_[id][stage] = {typical(&StepRow::loading), typical(&StepRow::idle), typical(&StepRow::own_work)};
    }
  }
}

bool LoneStages::contains(const RankProfile& rank) const {
  const auto found = is_lone_.find(rank.row.stage);
  return found != is_lone_.end() && found->second;
}

std::optional<LoneStages::Times> LoneStages::of_others(StepId step, int32_t stage) const {
  std::vector<Times> others;
  for (const auto& [other, times] : times_.at(step)) {
    if (other != stage) others.push_back(times);
  }
  if (others.empty()) return std::nullopt;
  return Times{median(project(others, &Times::loading_ns)), median(project(others, &Times::idle_ns)),
               median(project(others, &Times::work_ns))};
}

void LoneStages::hold_against_others(Peers stage) const {
  if (!contains(*stage.front()->rank) || !survey_.steps_are_marked) return;
  const int32_t number = stage.front()->rank->row.stage;
  const double least_ns = kLeastStall * as_double(survey_.typical_step);
  for (Comparison* peer : stage) {
    peer->in_lone_stage = true;
    if (stage.size() == 1) {
      peer->steps = project(peer->rank->steps, [](const StepRow& own) {
        return StepComparison{&own,
                              1,
                              as_double(own.compute),
                              as_double(own.loading),
                              as_double(own.idle),
                              as_double(own.own_work())};
      });
    }
    for (StepComparison& step : peer->steps) {
      const std::optional<Times> others = of_others(step.own->step, number);
      if (!others) continue;
      const double stall_ns = step.loading_ns + step.idle_ns - others->loading_ns - others->idle_ns;
      // A light stage may idle while it waits for the others, but then does not take longer than they.
      if (stall_ns < least_ns || step.work_ns - others->work_ns < least_ns / 2) continue;
      std::tie(step.loading_ns, step.idle_ns) = std::pair(others->loading_ns, others->idle_ns);
      step.work_ns -= stall_ns;
      peer->held_against_stages = true;
    }
  }
}

}  // namespace lockstep::diagnose
