#include "schedulers/launch/post_mortem.h"

#include <fmt/core.h>

#include <csignal>
#include <cstring>

#include "core/text.h"
#include "schedulers/launch/clues.h"
#include "schedulers/launch/log_lines.h"

namespace lockstep::schedulers {
namespace {

constexpr int kSignalled = 128;

struct Evidence {
  Clue clue = Clue::kNone;
  std::string line;
};

std::string excerpt(std::string_view line, size_t column) {
  constexpr size_t kLongest = 300;
  const size_t start = line.size() <= kLongest ? 0 : column - std::min(column, kLongest / 3);
  return fmt::format("{}{}{}", start > 0 ? "..." : "", printable(valid_utf8(line.substr(start, kLongest))),
                     line.size() - start > kLongest ? "..." : "");
}

// The first lack of memory is the cause of the others. Of lesser clues the last counts, since the job has
// outlived the earlier ones. After `untouched_bytes` the job was being ended, and only a lack of memory is
// still news.
Evidence search_log(const std::filesystem::path& log, int64_t untouched_bytes) {
  Clue best = Clue::kNone;
  std::string best_line;
  size_t column = 0;
  for_each_log_line(log, [&](std::string_view line, int64_t end) {
    if (best == Clue::kOutOfMemory) return;
    const LineReading reading = read_clue(line);
    if (reading.clue < best || (end > untouched_bytes && reading.clue != Clue::kOutOfMemory)) return;
    // Launchers, and scripts that clean up, kill what a fault has left.
    if (reading.clue == Clue::kKill && best >= Clue::kFault) return;
    best = reading.clue;
    best_line = line;
    column = reading.column;
  });
  return {best, excerpt(best_line, column)};
}

Evidence search_logs(const Exit& exit, const JobFolder& folder) {
  Evidence err = search_log(folder.stderr_log, exit.stderr_bytes);
  if (err.clue == Clue::kOutOfMemory) return err;
  const Evidence out = search_log(folder.stdout_log, exit.stdout_bytes);
  return out.clue > err.clue || err.line.empty() ? out : err;
}

std::string describe(const Exit& exit) {
  if (exit.cause == Exit::Cause::kLimit)
    return "ended at its time limit, after " + format_duration(exit.ran_for);
  const char* signal = exit.status > kSignalled ? sigabbrev_np(exit.status - kSignalled) : nullptr;
  return signal != nullptr ? fmt::format("exit status {} (SIG{})", exit.status, signal)
                           : fmt::format("exit status {}", exit.status);
}

}  // namespace

Ending post_mortem(const Exit& exit, const JobFolder& folder) {
  Ending ending{.kind = Ending::kDone, .reason = describe(exit), .ran_for = exit.ran_for, .job_id = {}};
  if (exit.cause == Exit::Cause::kCancel) {
    ending.kind = Ending::kLost;
    ending.reason = "it was cancelled";
    return ending;
  }
  const bool is_late = exit.cause == Exit::Cause::kLimit;
  const Evidence evidence = search_logs(exit, folder);
  if (!is_late && exit.status == 0) {
    // It may have recovered, or a pipe may have hidden its status. Only its results can tell.
    if (evidence.clue == Clue::kOutOfMemory) ending.reason += ": " + evidence.line;
    return ending;
  }
  if (evidence.clue >= Clue::kKill || (!is_late && exit.status == kSignalled + SIGKILL)) {
    ending.kind = Ending::kOutOfMemory;
  } else {
    ending.kind = is_late ? Ending::kTimeout : Ending::kCrash;
  }
  if (!evidence.line.empty()) ending.reason += ": " + evidence.line;
  return ending;
}

Ending lost(std::string reason) {
  return {.kind = Ending::kLost, .reason = std::move(reason), .ran_for = {}, .job_id = {}};
}

}  // namespace lockstep::schedulers
