#pragma once

#include <array>
#include <map>
#include <mutex>

#include "live/alert.h"

namespace lockstep::live {

// Those that can fail.
enum class Outlet : uint8_t { kFile, kWebhook, kRemedy };
constexpr auto spellings(Outlet) { return spelled("file", "webhook", "remedy"); }

// Beyond these, the newest alerts and the smallest jobs are counted, but get no series of their own.
constexpr size_t kExportedAlerts = 500;
constexpr size_t kExportedJobs = 1000;

// How things stand, for /metrics. For any thread.
class Board {
 public:
  void restore(const Alert& alert);
  // False if it stands already.
  [[nodiscard]] bool raise(const Alert& alert);
  // False if it does not stand.
  [[nodiscard]] bool withdraw(const Alert& alert);
  void show(std::vector<JobStatus> jobs);
  void count_failure(Outlet outlet);

  // In Prometheus's text format.
  [[nodiscard]] std::string render() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Alert> standing_;  // by id
  std::vector<JobStatus> jobs_;
  int64_t raised_ = 0;
  int64_t withdrawn_ = 0;
  std::array<int64_t, spellings(Outlet{}).size()> failures_{};
};

}  // namespace lockstep::live
