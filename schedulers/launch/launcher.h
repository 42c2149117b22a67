#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/units.h"

// Runs scripts as jobs, several at once. A job's state is kept in its folder, so that a launcher which starts
// later can take over from one that was killed. For one thread.
namespace lockstep::schedulers {

struct Launch {
  std::string name;
  std::filesystem::path folder;     // absolute, and its own; gets stdout.log and stderr.log, whole
  std::filesystem::path script;     // absolute; run by bash where it lies
  std::filesystem::path directory;  // to run it in
  std::map<std::string, std::string> environment;  // beside this process's
  Nanos time_limit{};                              // once it runs; then all its processes are ended
  std::vector<std::string> options;                // for sbatch
};

struct Ending {
  enum Kind : uint8_t {
    kDone,
    kOutOfMemory,
    kCrash,
    kTimeout,
    kLost,  // cancelled, preempted or its node failed, which says nothing of the job
  };
  Kind kind = kDone;
  std::string reason;  // the exit status or signal, and the line of the logs that tells most
  Nanos ran_for{};     // without its time in a queue
  std::string job_id;  // Slurm's
};

class Launcher {
 public:
  virtual ~Launcher() = default;
  // Does nothing if the folder's job still waits or runs. Throws Error if it cannot be started or submitted.
  virtual void start(const Launch& launch) = 0;
  // Of a job that any launcher of this kind has started: nothing while it waits or runs. Does not block, and
  // may be called often. By the time that it has ended, none of its processes is left.
  virtual std::optional<Ending> poll(const Launch& launch) = 0;
  // Returns once it is gone.
  virtual void cancel(const Launch& launch) = 0;
};

std::unique_ptr<Launcher> make_local_launcher();
// Throws Error if there is no sbatch.
std::unique_ptr<Launcher> make_slurm_launcher();

}  // namespace lockstep::schedulers
