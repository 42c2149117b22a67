#pragma once

#include <chrono>
#include <optional>

#include "pipeline/process.h"

namespace lockstep::cli {

// Shows progress on stderr: a bar on a terminal, and in a batch log a plain line now and then.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  // Erases the bar.
  ~ProgressDisplay();

  void show(pipeline::Phase phase, const schedulers::Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  bool on_terminal_;
  bool bar_is_up_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point last_shown_ = started_;
  std::optional<pipeline::Phase> finished_;
};

}  // namespace lockstep::cli
