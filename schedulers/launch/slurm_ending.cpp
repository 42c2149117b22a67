#include "schedulers/launch/slurm_ending.h"

#include <fmt/core.h>

#include "core/text.h"
#include "schedulers/launch/log_lines.h"
#include "schedulers/launch/post_mortem.h"

namespace lockstep::schedulers {
namespace {

// slurmstepd writes to the log when it ends a job. That outlasts the controller's memory, and is the only
// sign of a job that was cancelled for its use of memory, as it is where there are no cgroups.
std::string state_of(const QueuedJob& job, const JobFolder& folder) {
  std::string state = job.state;
  if (!is_one_of(state, {kUnknownToSlurm, "CANCELLED"})) return state;
  const std::string mark = fmt::format("*** JOB {} ON ", job.id);
  for_each_log_line(folder.stderr_log, [&](std::string_view line, int64_t) {
    if (contains(line, "error: Exceeded job memory limit")) state = "OUT_OF_MEMORY";
    if (state == kUnknownToSlurm && contains(line, mark))
      state = contains(line, "DUE TO TIME LIMIT") ? "TIMEOUT" : "CANCELLED";
  });
  return state;
}

std::string why_unrecorded(const QueuedJob& job, const JobFolder& folder) {
  if (job.state == kUnknownToSlurm)
    return job.id.empty() ? "it was never submitted" : "Slurm no longer knows of it";
  return fmt::format("Slurm ended it as {} ({}), and it left no word. Check that the nodes can write to {}",
                     job.state, job.reason, folder.state.parent_path().string());
}

}  // namespace

Ending slurm_ending(const QueuedJob& job, const JobFolder& folder) {
  const std::optional<Exit> recorded = folder.read_exit();
  const std::string state = state_of(job, folder);
  constexpr int64_t kWhole = std::numeric_limits<int64_t>::max();
  Exit exit = recorded.value_or(Exit{Exit::Cause::kItself, 1, {}, kWhole, kWhole});
  const auto by_slurm = [&](Ending::Kind kind) {
    return Ending{kind, "Slurm ended it as " + state, exit.ran_for, job.id};
  };

  if (state == "TIMEOUT") {
    exit.cause = Exit::Cause::kLimit;
    return post_mortem(exit, folder);
  }
  if (state == "OUT_OF_MEMORY") {
    // Slurm says so even if the job outlived the process that was killed.
    const bool has_succeeded = job.state == state && exit.cause == Exit::Cause::kItself && exit.status == 0;
    return has_succeeded ? post_mortem(exit, folder) : by_slurm(Ending::kOutOfMemory);
  }
  if (!is_one_of(state, {"COMPLETED", "FAILED", kUnknownToSlurm}) && exit.cause != Exit::Cause::kLimit)
    return by_slurm(Ending::kLost);

  Ending ending = post_mortem(exit, folder);
  return recorded || ending.kind == Ending::kOutOfMemory ? ending : lost(why_unrecorded(job, folder));
}

}  // namespace lockstep::schedulers
