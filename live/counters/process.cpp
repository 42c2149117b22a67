#include "live/counters/process.h"

#include <unistd.h>

#include "core/algorithms.h"
#include "core/text.h"
#include "live/counters/kernel_files.h"

namespace lockstep::live {
namespace {

// Places in /proc/PID/stat after the name: the numbers of proc_pid_stat(5), less 3.
constexpr size_t kState = 0;
constexpr size_t kUserTicks = 11;
constexpr size_t kSystemTicks = 12;
constexpr size_t kThreads = 17;
constexpr size_t kStarted = 19;

ProcessState state_of(char letter, uint64_t threads) {
  switch (letter) {
    case 'R': return ProcessState::kRunning;
    case 'S': return ProcessState::kSleeping;
    case 'D': return ProcessState::kInDiskWait;
    case 'T':
    case 't':  // by a debugger
      return ProcessState::kStopped;
    case 'Z':
    case 'X':  // other threads may outlive the main one
      return threads > 1 ? ProcessState::kUnknown : ProcessState::kGone;
    default: return ProcessState::kUnknown;
  }
}

void update(int64_t& counter, std::string_view text, std::string_view label) {
  if (const size_t place = text.find(label); place != std::string_view::npos)
    counter = leading_count(text.substr(place + label.size()));
}

}  // namespace

ProcessState ProcessReader::read_stat() {
  const std::string stat = read_kernel_file(folder_ / "stat");
  // The name may hold anything, parentheses too.
  const size_t name_end = stat.rfind(')');
  if (name_end == std::string::npos) {
    std::error_code error;
    return std::filesystem::exists(folder_, error) || error ? ProcessState::kUnknown : ProcessState::kGone;
  }
  const auto fields = split(std::string_view(stat).substr(name_end + 1), " ");
  if (fields.size() <= kStarted) return ProcessState::kUnknown;

  const uint64_t started = leading_number(fields[kStarted]);
  if (started_.value_or(started) != started) return ProcessState::kGone;
  started_ = started;
  static const Nanos tick = Nanos(1s) / ::sysconf(_SC_CLK_TCK);
  latest_.cpu =
      Nanos(bounded(leading_number(fields[kUserTicks]) + leading_number(fields[kSystemTicks]), tick.count()));
  return state_of(fields[kState].front(), leading_number(fields[kThreads]));
}

Sample ProcessReader::read(bool in_detail) {
  latest_.state = read_stat();
  if (latest_.state == ProcessState::kGone) return latest_;

  const std::string schedule = read_kernel_file(folder_ / "schedstat");
  if (const auto fields = split(schedule, " "); fields.size() > 1)
    latest_.run_queue = Nanos(leading_count(fields[1]));
  if (in_detail) {
    const std::string status = read_kernel_file(folder_ / "status");
    update(latest_.voluntary_switches, status, "\nvoluntary_ctxt_switches:");
    update(latest_.involuntary_switches, status, "\nnonvoluntary_ctxt_switches:");
    // Not wchar, which counts pipes and sockets too.
    update(latest_.written_bytes, read_kernel_file(folder_ / "io"), "\nwrite_bytes:");
  }
  return latest_;
}

std::vector<uint64_t> ProcessReader::sockets() const {
  constexpr std::string_view kPrefix = "socket:[";
  const std::filesystem::path descriptors = folder_ / "fd";
  std::vector<uint64_t> inodes;
  for (const std::string& name : names_in(descriptors)) {
    const std::string target = target_of(descriptors / name);
    if (target.starts_with(kPrefix))
      inodes.push_back(leading_number(std::string_view(target).substr(kPrefix.size())));
  }
  sort_unique(inodes);
  return inodes;
}

}  // namespace lockstep::live
