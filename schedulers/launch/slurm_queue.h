#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "core/units.h"
#include "schedulers/launch/spawn.h"

namespace lockstep::schedulers {

// This process's, without the variables that make squeue and scancel pass over jobs or ask questions.
Environment slurm_environment();

// Stands for the state of a job that the controller does not list.
constexpr std::string_view kUnknownToSlurm = "UNKNOWN";

struct QueuedJob {
  std::string id;
  std::string state;   // as squeue spells it: PENDING, OUT_OF_MEMORY
  std::string reason;  // why it waits
  std::string script;  // its path

  [[nodiscard]] bool has_ended() const;
};

// This user's jobs on one cluster. One squeue at a time serves all of them, and runs in the background, since
// it blocks while the controller is away.
class SlurmQueue {
 public:
  using Clock = std::chrono::steady_clock;

  // Empty for the default cluster.
  explicit SlurmQueue(std::string cluster) : cluster_(std::move(cluster)) {}
  SlurmQueue(const SlurmQueue&) = delete;
  SlurmQueue& operator=(const SlurmQueue&) = delete;
  ~SlurmQueue();

  // Takes in an answer if there is one, and asks again if the last question is `interval` old.
  void refresh(Nanos interval);
  // Whether jobs() is the answer to a question that was asked after `time`.
  [[nodiscard]] bool is_newer_than(Clock::time_point time) const { return jobs_asked_at_ > time; }
  // Includes those that have ended, until the controller forgets them.
  [[nodiscard]] const std::vector<QueuedJob>& jobs() const { return jobs_; }

 private:
  struct Question {
    Descriptor answer = file_in_memory();
    Descriptor complaints = file_in_memory();
    pid_t squeue = 0;
  };

  void ask();
  void take_answer(const Question& question);
  void note_failure(std::string_view complaint);

  std::string cluster_;
  std::optional<Question> question_;  // while squeue runs
  int failures_ = 0;                  // in a row
  std::optional<Clock::time_point> asked_at_;
  std::optional<Clock::time_point> jobs_asked_at_;
  std::vector<QueuedJob> jobs_;
};

}  // namespace lockstep::schedulers
