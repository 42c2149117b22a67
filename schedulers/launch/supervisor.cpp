#include "schedulers/launch/supervisor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <sstream>
#include <tuple>

#include "core/error.h"
#include "schedulers/launch/processes.h"

namespace lockstep::schedulers {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Nanos kTick = 100ms;
// Lets a `tee` write out what it holds, after the script has exited.
constexpr Nanos kLinger = 500ms;
// A process that is stuck in a driver may never die.
constexpr Nanos kLongestDeath = 60s;

std::string boot_id() { return first_line_of("/proc/sys/kernel/random/boot_id"); }

template <class... Values>
void write_line(int file, fmt::format_string<Values...> format, Values&&... values) {
  std::array<char, 256> line{};
  const char* end = fmt::format_to_n(line.data(), line.size(), format, std::forward<Values>(values)...).out;
  std::ignore = write(file, line.data(), end - line.data());
}

void close_between(int first, int last) {
  if (first > last || close_range(first, last, 0) == 0) return;
  rlimit limit{};  // before Linux 5.9
  getrlimit(RLIMIT_NOFILE, &limit);
  for (int number = first; number <= last && std::cmp_less(number, limit.rlim_cur); ++number) close(number);
}

template <size_t Count>
void close_all_but(std::array<int, Count> kept) {
  std::ranges::sort(kept);
  int first = 0;
  for (const int number : kept) close_between(std::exchange(first, number + 1), number - 1);
  close_between(first, std::numeric_limits<int>::max());
}

int64_t size_of(const Descriptor& file) {
  struct stat status{};
  fstat(file.number(), &status);
  return status.st_size;
}

Environment environment_for(const Launch& launch, const std::string& token) {
  Environment environment = launch.environment;
  environment.merge(own_environment());
  environment[std::string(kTokenVariable)] = token;
  return environment;
}

// It is made in the launcher, and run in a forked copy of it. The launcher may have threads, whose locks stay
// taken in the copy, so nothing but the constructor may allocate.
class Supervisor {
 public:
  explicit Supervisor(const Launch& launch)
      : folder_(launch.folder),
        token_(folder_.renew()),
        handle_(folder_.hold()),
        exit_(open_descriptor(folder_.exit, O_WRONLY | O_CREAT)),
        out_(open_descriptor(folder_.stdout_log, O_WRONLY | O_APPEND)),
        err_(open_descriptor(folder_.stderr_log, O_WRONLY | O_APPEND)),
        script_({"bash", launch.script}, environment_for(launch, token_), launch.directory, out_, err_),
        limit_(launch.time_limit) {}

  // Writes an errno to `report`: 0 once the script runs.
  [[noreturn]] void run(int report) {
    detach(report);
    const int error = script_.start(script_id_);
    std::ignore = write(report, &error, sizeof error);
    close(report);
    if (error == 0) supervise();
    _exit(0);
  }

 private:
  void detach(int report) const {
    close_all_but(std::array{report, handle_.number(), exit_.number(), out_.number(), err_.number()});
    std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, the script's status would be lost
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "job-supervisor");
    const ProcessFacts self = facts_of_this_process().value_or(ProcessFacts{});
    write_line(handle_.number(), "{} {} {}\n", self.id, self.started, boot_);
  }

  void supervise() {
    const auto started = Clock::now();
    Exit exit;
    exit.cause = await_end(started);
    exit.ran_for = Clock::now() - started;
    exit.stdout_bytes = size_of(out_);
    exit.stderr_bytes = size_of(err_);
    if (exit.cause != Exit::Cause::kItself || !all_end_within(kLinger)) end_all();
    write_line(exit_.number(), "{} {} {} {} {}\n", name_of(exit.cause), status_.value_or(0),
               exit.ran_for.count(), exit.stdout_bytes, exit.stderr_bytes);
    fsync(exit_.number());
  }

  Exit::Cause await_end(Clock::time_point started) {
    for (bool is_told_to_stop = false;; is_told_to_stop = doze() == SIGTERM) {
      reap();
      if (is_told_to_stop) return Exit::Cause::kCancel;
      if (status_) return Exit::Cause::kItself;
      if (Clock::now() - started >= limit_) return Exit::Cause::kLimit;
      if (access(folder_.cancel.c_str(), F_OK) == 0) return Exit::Cause::kCancel;
    }
  }

  void end_all() {
    signal_descendants(SIGTERM);
    signal_descendants(SIGCONT);
    if (all_end_within(kGrace)) return;
    // Again and again, since a process may fork while the list is read.
    const auto deadline = Clock::now() + kLongestDeath;
    do {
      signal_descendants(SIGKILL);
    } while (!all_end_within(kTick / 10) && Clock::now() < deadline);
  }

  bool all_end_within(Nanos time) {
    for (const auto deadline = Clock::now() + time; reap(); doze()) {
      if (Clock::now() >= deadline) return false;
    }
    return true;
  }

  // Whether any child is left. Without children there are no descendants.
  bool reap() {
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
      if (child == script_id_ && !status_) status_ = shell_status(status);
    }
    return child == 0;
  }

  // For a tick, or until one of these signals comes, which it returns.
  static int doze() {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    constexpr timespec kTimeout{.tv_sec = 0, .tv_nsec = kTick.count()};
    return sigtimedwait(&awaited, nullptr, &kTimeout);
  }

  JobFolder folder_;
  std::string token_;
  std::string boot_ = boot_id();
  Descriptor handle_;
  Descriptor exit_;
  Descriptor out_;
  Descriptor err_;
  Spawn script_;
  Nanos limit_;
  pid_t script_id_ = 0;
  std::optional<int> status_;
};

// Forks twice, so that the launcher has no child to wait for. Returns an errno.
int fork_off(Supervisor& supervisor) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
  const Descriptor reports(ends[0]);

  // They stay blocked in the supervisor, where none of the launcher's handlers must run.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const pid_t go_between = fork();
  if (go_between == 0) {
    setsid();
    if (fork() == 0) supervisor.run(ends[1]);
    _exit(0);
  }
  close(ends[1]);
  int error = EAGAIN;  // if a fork failed, nobody reports
  std::ignore = read(reports.number(), &error, sizeof error);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (go_between > 0) wait_for(go_between);
  return error;
}

}  // namespace

void start_supervised(const Launch& launch) {
  Supervisor supervisor(launch);
  if (const int error = fork_off(supervisor)) {
    throw Error(fmt::format(
        "cannot run {} in {}: {}. Check that the folder exists, and that bash is on PATH.",
        launch.script.string(), launch.directory.string(), std::generic_category().message(error)));
  }
}

bool has_supervisor(const JobFolder& folder) {
  // The lock is seen from other hosts too, but not every file system has locks.
  if (folder.is_held()) return true;
  std::istringstream fields(first_line_of(folder.handle));
  ProcessFacts recorded;
  std::string boot;
  if (!(fields >> recorded.id >> recorded.started >> boot) || boot != boot_id()) return false;
  const auto found = facts_of_process(recorded.id);
  return found && found->started == recorded.started && !found->is_zombie;
}

}  // namespace lockstep::schedulers
