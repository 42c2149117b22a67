#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace lockstep::cli {
namespace {

constexpr Nanos kBarInterval = 100ms;
constexpr Nanos kLogInterval = 30s;
constexpr size_t kBarWidth = 30;
constexpr const char* kEraseLine = "\r\x1b[K";

bool stderr_is_terminal() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

ProgressDisplay::ProgressDisplay() : on_terminal_(stderr_is_terminal()) {}

ProgressDisplay::~ProgressDisplay() {
  if (bar_is_up_) std::fputs(kEraseLine, stderr);
}

void ProgressDisplay::show(pipeline::Phase phase, const schedulers::Progress& progress) {
  const bool done = progress.tasks_done == progress.tasks;
  const Clock::time_point now = Clock::now();
  if (finished_ == phase || (!done && now - last_shown_ < (on_terminal_ ? kBarInterval : kLogInterval)))
    return;
  last_shown_ = now;
  if (done) finished_ = phase;

  const bool reading = phase == pipeline::Phase::kReading;
  const double share = done || progress.cost == 0
                           ? 1
                           : static_cast<double>(progress.cost_done) / static_cast<double>(progress.cost);
  const std::string counts = fmt::format("{}/{} {}, {:.0f}%, {:.1f} s", progress.tasks_done, progress.tasks,
                                         reading ? "files" : "runs", 100 * share, seconds(now - started_));
  const std::string_view label = reading ? "reading" : "analysing";
  const std::string filled(static_cast<size_t>(share * kBarWidth), '#');
  const std::string line =
      on_terminal_ ? fmt::format("{}{:<9} [{:<{}}] {}", kEraseLine, label, filled, kBarWidth, counts)
                   : fmt::format("{}: {}\n", label, counts);
  std::fputs(line.c_str(), stderr);  // a log that cannot be written is no reason to stop
  bar_is_up_ = on_terminal_;
}

}  // namespace lockstep::cli
