#include "cli/choose_run.h"

#include "core/algorithms.h"
#include "pipeline/run_choice.h"

namespace lockstep::cli {

const RunResult& choose_run(std::span<const RunResult> runs, std::string_view path, std::string_view name) {
  return runs[pipeline::position_of_run(project(runs, &RunResult::name), path, name)];
}

}  // namespace lockstep::cli
