#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "core/algorithms.h"
#include "core/text.h"
#include "core/threads.h"
#include "dashboards/summary.h"
#include "pipeline/model_file.h"
#include "pipeline/open_runs.h"
#include "pipeline/parse_file.h"
#include "stages/diagnose/training.h"

namespace lockstep::cli {
namespace {

using diagnose::LabelledRun;

constexpr size_t kMaxLabelBytes = size_t{64} << 20;

// Why nothing can be learned from a run; empty if something can.
std::string obstacle(std::span<const RunResult> named, const diagnose::Ailments& truth) {
  if (named.empty()) return "no run has that name";
  if (named.size() > 1) return "several runs have that name; give the folder that holds them all";
  const RunResult& run = named.front();
  if (run.features.empty()) return "none of its ranks could be compared with another over 3 steps";
  for (const auto& [rank, ailment] : truth) {
    if (!std::ranges::binary_search(run.features, rank, {}, &RankFeatures::rank))
      return fmt::format("its culprit, rank {}, has no trace or no peer", rank.value);
  }
  return {};
}

// `runs` are in order of name.
std::vector<LabelledRun> apply_labels(std::span<const RunResult> runs, const diagnose::Labels& labels) {
  std::vector<LabelledRun> labelled;
  for (const auto& [name, truth] : labels) {
    const std::span<const RunResult> named = std::ranges::equal_range(runs, name, {}, &RunResult::name);
    if (const std::string reason = obstacle(named, truth); !reason.empty()) {
      fmt::print(stderr, "Left out '{}': {}.\n", printable(name), reason);
    } else {
      labelled.push_back({&named.front(), truth});
    }
  }
  return labelled;
}

void print_row(std::string_view judge, const diagnose::Scorecard& card) {
  fmt::print("  {:<24}{:>17}{:>14}\n", judge, fmt::format("{}/{}", card.faulty_right, card.faulty),
             fmt::format("{}/{}", card.false_alarms, card.others));
}

void advise(std::span<const LabelledRun> runs, const diagnose::Scorecard& rules,
            const diagnose::Scorecard& trees) {
  const auto names = spellings(diagnose::Ailment{});
  std::vector<std::string_view> unseen(names.begin() + 1, names.end());
  for (const LabelledRun& run : runs) {
    for (const auto& [rank, ailment] : run.truth) std::erase(unseen, name_of(ailment));
  }
  if (!unseen.empty())
    fmt::print(stderr, "No run shows these, so the model will not find them: {}.\n", fmt::join(unseen, ", "));
  if (trees.faulty_right - trees.false_alarms < rules.faulty_right - rules.false_alarms)
    fmt::print(stderr, "The trees do worse here. Label more runs before you use --model.\n");
}

}  // namespace

Exit run_train(const TrainOptions& options) {
  diagnose::CauseModel::check_available();
  pipeline::check_room_for_model(options.out);
  const diagnose::Labels labels =
      pipeline::parse_file(options.labels, kMaxLabelBytes, diagnose::parse_labels);
  std::vector<RunResult> runs;
  for (const std::string& path : options.paths) append(runs, pipeline::open_runs(path, usable_cores()));
  std::ranges::stable_sort(runs, {}, &RunResult::name);
  std::erase_if(runs, [&](const RunResult& run) { return !labels.contains(run.name); });
  const std::string problems = dashboards::render_problems(runs);
  fmt::print(stderr, "{}", problems);

  const std::vector<LabelledRun> labelled = apply_labels(runs, labels);
  const diagnose::Scorecard found = diagnose::score_findings(labelled);
  if (found.faulty == 0 || labelled.size() < 2) {
    throw Error(
        fmt::format("{} labels {} that can be used, {} of them with a slow rank. Label at least two, one "
                    "with a slow rank.",
                    options.labels, counted(std::ssize(labelled), "run"), found.faulty));
  }
  pipeline::write_model(options.out, diagnose::fit_to_runs(labelled));

  const bool by_rules = std::ranges::all_of(runs, &std::string::empty, &RunResult::cause_model);
  fmt::print("Fitted to {}: {}\n\n  {:<24}{:>17}{:>14}\n", counted(std::ssize(labelled), "run"),
             printable(options.out), "", "faulty runs right", "false alarms");
  print_row(by_rules ? "rules" : "as processed", found);
  const diagnose::Scorecard trees = diagnose::cross_validate(labelled);
  print_row("trees, on held-out runs", trees);
  advise(labelled, found, trees);
  return problems.empty() && labelled.size() == labels.size() ? Exit::kDone : Exit::kIncomplete;
}

}  // namespace lockstep::cli
