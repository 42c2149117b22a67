#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/warn.h"
#include "core/threads.h"
#include "dashboards/summary.h"
#include "pipeline/open_study.h"
#include "whatif/answer.h"
#include "whatif/summary.h"

namespace lockstep::cli {

Exit run_whatif(const WhatIfOptions& options) {
  const whatif::Question question{
      .knobs = {{Knob::kScaleUpBandwidth, options.scale_up_bandwidth},
                {Knob::kScaleOutBandwidth, options.scale_out_bandwidth},
                {Knob::kScaleUpLatency, options.scale_up_latency},
                {Knob::kScaleOutLatency, options.scale_out_latency},
                {Knob::kComputeSpeed, options.compute_speed}},
      .node_size = options.node_size,
      .algorithm = options.algorithm,
      .kernel_speeds = options.kernel_speeds,
      .mended = options.mend,
      .without_stragglers = options.without_stragglers,
      .is_balanced = options.balanced,
      .sweeps = options.sweeps.empty() ? std::nullopt : std::optional(options.sweeps)};
  const int threads = options.threads > 0 ? options.threads : usable_cores();
  const auto [run, card, study, names] =
      pipeline::open_study({.path = options.path,
                            .run = options.run,
                            .most_steps = options.steps,
                            .nccl_tests = {options.nccl_tests.begin(), options.nccl_tests.end()},
                            .threads = threads});
  const whatif::Answer answer = whatif::answer(
      study, whatif::interpret(question, {study, card, names, whatif::stragglers_of(run)}), threads);
  fmt::print(stderr, "{}", dashboards::render_problems({&run, 1}));
  warn(answer.warnings);
  fmt::print("{}",
             options.json ? render_json(answer, study, run.name) : render_text(answer, study, run.name));
  return run.problems.empty() ? Exit::kDone : Exit::kIncomplete;
}

Exit run_network(const NetworkOptions& options) {
  const std::vector<std::filesystem::path> paths(options.paths.begin(), options.paths.end());
  const std::vector<whatif::Observation> observations = pipeline::read_nccl_tests(paths);
  whatif::Network network;
  network.fit(observations, whatif::Source::kNcclTests);
  const whatif::Validation validation = whatif::validate(observations);
  fmt::print("{}", options.json ? render_json(network, validation) : render_text(network, validation));
  return Exit::kDone;
}

}  // namespace lockstep::cli
