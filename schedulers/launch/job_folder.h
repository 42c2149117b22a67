#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/enum_names.h"
#include "core/units.h"
#include "schedulers/launch/spawn.h"

namespace lockstep::schedulers {

// Every process of a job inherits this variable, set to the job's token.
constexpr std::string_view kTokenVariable = "LOCKSTEP_JOB_TOKEN";

// From SIGTERM to SIGKILL.
constexpr std::chrono::seconds kGrace = 5s;

// How a script stopped, as seen by what ran it. On disk it is one line with these fields.
struct Exit {
  enum class Cause : uint8_t { kItself, kLimit, kCancel };
  Cause cause = Cause::kItself;
  int status = 0;  // a shell's
  Nanos ran_for{};
  // The logs' sizes before the job was sent any signal. Deaths that they report later may be our doing.
  int64_t stdout_bytes = 0;
  int64_t stderr_bytes = 0;
};
constexpr auto spellings(Exit::Cause) { return spelled("itself", "limit", "cancel"); }

// The files through which launchers and a job's supervisor speak. batch_job.sh knows their names too.
struct JobFolder {
  explicit JobFolder(const std::filesystem::path& folder);

  // Empties the logs and forgets any earlier job. Returns the new job's token.
  [[nodiscard]] std::string renew() const;
  // Opens `handle`, and locks it until the last copy of the descriptor is closed.
  [[nodiscard]] Descriptor hold() const;
  // False too on a file system without locks.
  [[nodiscard]] bool is_held() const;
  [[nodiscard]] std::optional<Exit> read_exit() const;

  std::filesystem::path stdout_log;
  std::filesystem::path stderr_log;
  std::filesystem::path state;   // the folder of all that follow
  std::filesystem::path token;   // random, and new at each start
  std::filesystem::path handle;  // says which process or Slurm job it is
  std::filesystem::path cancel;  // asks for an end by being there
  std::filesystem::path exit;    // written once the job's processes are gone
};

// Empty unless the file has a whole one.
std::string first_line_of(const std::filesystem::path& path);

}  // namespace lockstep::schedulers
