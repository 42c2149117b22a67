#include "dashboards/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/algorithms.h"
#include "core/text.h"

namespace lockstep::dashboards {
namespace {

constexpr size_t kFindingsShown = 10;
constexpr size_t kProblemsShown = 10;
constexpr size_t kRunsShown = 30;
constexpr size_t kSentencesShown = 2;  // of a diff

// The first `limit` entries, and a count of the rest.
std::string listing(std::span<const std::string> entries, size_t limit) {
  std::string text;
  for (const std::string& entry : entries.first(std::min(limit, entries.size()))) text += entry;
  if (entries.size() > limit)
    text += fmt::format("  ... and {} more in report.json\n", entries.size() - limit);
  return text;
}

std::string findings_section(std::span<const RunResult> runs) {
  std::vector<std::pair<const RunResult*, const Finding*>> findings;
  for (const RunResult& run : runs) {
    for (const Finding& finding : run.findings) findings.emplace_back(&run, &finding);
  }
  if (findings.empty()) {
    const bool none_judged =
        std::ranges::all_of(runs, [](const RunResult& run) { return run.verdict == Verdict::kUnknown; });
    return none_judged ? "No findings, and too little evidence to rule any out.\n\n" : "No findings.\n\n";
  }
  std::ranges::stable_sort(findings, std::greater(), [](const auto& entry) { return entry.second->lost; });

  const std::vector<std::string> entries = project(findings, [](const auto& entry) {
    const auto& [run, finding] = entry;
    const std::string gain = finding->step_gain > 0.0
                                 ? fmt::format("    By replay, mending it would win {} a step.\n",
                                               format_duration(round_nanos(*finding->step_gain * 1e9)))
                                 : "";
    return fmt::format("  {}: {}\n    {} ({}), confidence {:.2f}. {}\n{}", printable(run->name),
                       printable(finding->summary), name_of(finding->kind), name_of(finding->cause),
                       finding->confidence, finding->next_step, gain);
  });
  return fmt::format("{}:\n{}\n", counted(std::ssize(findings), "finding"), listing(entries, kFindingsShown));
}

std::string regressions_section(std::span<const Regression> regressions) {
  if (regressions.empty()) return {};
  const std::vector<std::string> entries = project(regressions, [](const Regression& slow) {
    const std::span sentences(slow.difference.summary);
    return fmt::format(
        "  {}: a step takes {}, {:.0f}% longer than in {} of its card and hardware\n"
        "    With the last good one, {}, as A: {}\n",
        printable(slow.run), format_duration(round_nanos(slow.step_seconds * 1e9)), 100 * slow.slowdown(),
        counted(slow.earlier_runs, "earlier run"), printable(slow.difference.name_a),
        printable(
            fmt::to_string(fmt::join(sentences.first(std::min(sentences.size(), kSentencesShown)), " "))));
  });
  return fmt::format("\n{}:\n{}", counted(std::ssize(regressions), "regression"),
                     listing(entries, kFindingsShown));
}

std::string step_time_of(const RunResult& run) {
  const auto metric = std::ranges::find(run.metrics, "avg_step_time", &MetricValue::name);
  return metric == run.metrics.end() || !metric->value ? "-"
                                                       : format_duration(round_nanos(*metric->value * 1e9));
}

std::string runs_section(std::span<const RunResult> runs) {
  constexpr size_t kWidestName = 48;
  size_t width = 3;
  for (const RunResult& run : runs.first(std::min(kRunsShown, runs.size()))) {
    width = std::max(width, std::min(kWidestName, run.name.size()));
  }
  const auto line = [width](std::string_view name, std::string_view ranks, std::string_view step,
                            std::string_view verdict) {
    return fmt::format("  {:<{}}  {:>9}  {:>8}  {}\n", name, width, ranks, step, verdict);
  };
  const std::vector<std::string> entries = project(runs, [&](const RunResult& run) {
    return line(printable(run.name), fmt::format("{}/{}", run.ranks_read, run.world_size), step_time_of(run),
                fmt::format("{}{}{}{}", name_of(run.verdict),
                            run.status == Status::kPartial ? " (damaged input)" : "",
                            run.verdict_reason.empty() ? "" : ": ", run.verdict_reason));
  });
  return line("run", "ranks", "step", "verdict") + listing(entries, kRunsShown);
}

}  // namespace

std::string render_summary(std::span<const RunResult> runs, std::span<const Regression> regressions) {
  return findings_section(runs) + runs_section(runs) + regressions_section(regressions);
}

std::string render_problems(std::span<const RunResult> runs) {
  std::vector<std::string> entries;
  for (const RunResult& run : runs) {
    for (const Problem& problem : run.problems) {
      entries.push_back(printable(fmt::format("  {}: {}: {}", run.name, problem.file, problem.message)) +
                        '\n');
    }
  }
  if (entries.empty()) return {};
  return fmt::format("{} with the input:\n{}\n", counted(std::ssize(entries), "problem"),
                     listing(entries, kProblemsShown));
}

}  // namespace lockstep::dashboards
