#include "pipeline/open_study.h"

#include <fmt/format.h>

#include <mutex>

#include "core/algorithms.h"
#include "core/threads.h"
#include "pipeline/load_rank.h"
#include "pipeline/parse_file.h"
#include "pipeline/planned_runs.h"
#include "pipeline/rank_programs.h"
#include "stages/diagnose/diagnose.h"
#include "whatif/network/nccl_tests.h"
#include "whatif/steps.h"
#include "whatif/summary.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

// With these, the answer takes a few seconds and well under 2 GB.
constexpr int64_t kMostEvents = 10'000'000;
constexpr size_t kMostSteps = 64;
constexpr size_t kLeastSteps = 3;
constexpr size_t kMaxLogBytes = size_t{256} << 20;

size_t affordable_steps(const RankSource& source, const timeline::Timeline& timeline, size_t ranks) {
  const int64_t in_step =
      1 + (source.events * static_cast<int64_t>(ranks) / std::max<int64_t>(1, std::ssize(timeline.steps)));
  return std::clamp(static_cast<size_t>(kMostEvents / in_step), kLeastSteps, kMostSteps);
}

}  // namespace

OpenStudy open_study(const StudyRequest& request) {
  const std::unique_ptr<const anonymize::Policy> policy = anonymize::make_policy("internal");
  const std::vector<whatif::Observation> benchmarks = read_nccl_tests(request.nccl_tests);
  PlannedRuns planned(request.path, *policy, request.threads,
                      std::span(&request.run, request.run.empty() ? 0 : 1));
  const Manifest& manifest = planned.only_manifest();
  if (manifest.ranks.empty()) {
    throw Error(fmt::format(
        "a replay needs the times of kernels and calls, and run '{}' has no profiler trace{}",
        manifest.run.name,
        manifest.run.problems.empty() ? "."
                                      : " that could be read: " + manifest.run.problems.front().message));
  }

  const size_t ranks = manifest.ranks.size();
  std::vector<timeline::Timeline> timelines(ranks);
  RankPrograms by_rank;
  std::map<whatif::NameHash, Name> names;
  size_t most_steps = request.most_steps;
  std::mutex mutex;
  const auto load = [&](size_t i) {
    const std::vector<Trace> traces = load_rank(manifest.ranks[i], manifest.roster, planned.cache());
    timelines[i] = timeline::build_timeline(manifest.ranks[i].rank, traces);
    if (most_steps == 0) most_steps = affordable_steps(manifest.ranks[i], timelines[i], ranks);
    std::vector<whatif::Program> programs =
        whatif::build_programs(traces, timelines[i], {std::max(most_steps, kLeastSteps)});
    const std::scoped_lock lock(mutex);
    by_rank[timelines[i].rank] = std::move(programs);
    for (const Trace& trace : traces) {
      for (const Name& name : trace.names) {
        if (runs_on_device(name.kind)) names.try_emplace(whatif::NameHash(hash_text(name.text)), name);
      }
    }
  };
  load(0);  // which settles how many steps all take
  parallel_for(ranks - 1, request.threads, [&](size_t i) { load(i + 1); });

  SoloExchange alone;
  const Team team{alone, request.threads};
  align::Alignment alignment = align::align(team, manifest.roster, timelines);
  std::vector<whatif::Program> programs = aligned_programs(std::move(by_rank), timelines, alignment);
  RunResult run = planned.held().runs.empty() ? manifest.run : planned.held().runs.front();
  if (planned.held().runs.empty())
    diagnose::diagnose(team, manifest.roster, std::move(timelines), std::move(alignment), run);

  auto steps = whatif::gather_steps(alone, std::move(programs), most_steps);
  if (steps.empty())
    throw Error(fmt::format("no step of run '{}' has any length. Record whole steps.", run.name));
  const Workload card = describe_workload(run.card);
  whatif::Network network(card);
  network.fit(benchmarks, whatif::Source::kNcclTests);
  whatif::Study study(std::move(steps), manifest.roster, card, std::move(network), whatif::stages_of(run));
  return {std::move(run), card, std::move(study), std::move(names)};
}

std::vector<whatif::Observation> read_nccl_tests(std::span<const fs::path> paths) {
  std::vector<whatif::Observation> observations;
  for (const fs::path& path : paths) {
    const size_t before = observations.size();
    for (const InputFile& file : discover({&path, 1})) {
      const auto read_log = [&](std::string_view text) {
        return whatif::read_nccl_tests(text, fs::path(file.path).filename().native());
      };
      append(observations, parse_file(file.path, kMaxLogBytes, read_log));
    }
    if (observations.size() == before) {
      throw Error(
          fmt::format("{} has no table of nccl-tests with its list of ranks. Give the whole output of a test "
                      "such as all_reduce_perf.",
                      path.string()));
    }
  }
  return observations;
}

}  // namespace lockstep::pipeline
