#include "simulate/simulate.h"

#include <fmt/core.h>

#include "cli/commands.h"
#include "core/error.h"
#include "core/text.h"
#include "core/threads.h"

namespace lockstep::cli {
namespace {

simulate::Job job_of(const SimulateOptions& options) {
  using enum simulate::Format;
  using enum simulate::Schedule;
  constexpr int kServingLayers = 8;
  constexpr int kServingSteps = 48;

  simulate::Job job = options.job;
  job.schedule = options.schedule == "gpipe" ? kGPipe : kOneForwardOneBackward;
  job.recording.format = options.format == "2023" ? k2023 : options.format == "2026" ? k2026 : k2024;
  job.layers = options.layers.value_or(job.serving ? kServingLayers : job.layers);
  job.steps = options.steps.value_or(job.serving ? kServingSteps : job.steps);
  if (options.missing) job.recording.missing_ranks = simulate::parse_numbers(*options.missing);
  for (const std::string& fault : options.faults) job.faults.push_back(simulate::parse_fault(fault));
  return job;
}

}  // namespace

Exit run_simulate(const SimulateOptions& options) {
  try {
    const auto [files, mean_step] =
        simulate::simulate(job_of(options), {options.out, options.truth, options.plain},
                           options.threads > 0 ? options.threads : usable_cores());
    fmt::print("Wrote {} simulated {} to {}; a step takes {:.2f} ms\n", files,
               files == 1 ? "trace" : "traces", printable(options.out), 1e3 * mean_step.count());
  } catch (const simulate::BadJob& error) {
    throw UsageError(error.what());
  }
  return Exit::kDone;
}

}  // namespace lockstep::cli
