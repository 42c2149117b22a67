#pragma once

#include <string>
#include <vector>

#include "core/results.h"

// What the collector has to say.
namespace lockstep::live {

struct Alert {
  std::string id;      // the same when it is withdrawn, and for no other alert
  std::string job;     // the name of the job's run
  std::string job_id;  // the scheduler's; may be empty
  Nanos raised{};      // since the Unix epoch
  Finding finding;
};

enum class Withdrawal : uint8_t { kRecovered, kSuperseded, kJobEnded };
constexpr auto spellings(Withdrawal) { return spelled("recovered", "superseded", "job_ended"); }

struct JobStatus {
  std::string job;
  int32_t world_size = 0;
  int32_t ranks_heard = 0;  // lately
  int64_t calls = 0;        // received, each counted once
  int64_t dropped_calls = 0;
  Nanos longest_wait{};  // of the calls in flight
};

// Where alerts go. No call waits for the network or for another program. For one thread at a time.
class AlertSink {
 public:
  virtual ~AlertSink() = default;
  // Those that an earlier collector raised in the same folder, and did not withdraw.
  [[nodiscard]] virtual std::vector<Alert> left_standing() const = 0;
  virtual void raise(const Alert& alert) = 0;
  virtual void withdraw(const Alert& alert, Withdrawal reason) = 0;
  // All jobs that are running.
  virtual void show(std::vector<JobStatus> jobs) = 0;
};

}  // namespace lockstep::live
