#include "live/alerts/remedy.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <thread>

namespace lockstep::live {
namespace {

constexpr Nanos kPoll = 10ms;

// In a group of its own, and rid of what this process has done to signals. Returns an errno.
int spawn_shell(const std::string& command, int input, pid_t& child) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);

  sigset_t none;
  sigset_t all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);

  const std::array<const char*, 4> words{"sh", "-c", command.c_str(), nullptr};
  const int error =
      posix_spawn(&child, "/bin/sh", &files, &attributes, const_cast<char**>(words.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

// The input is a file in memory: a pipe would block us, or raise SIGPIPE, if the command did not read it.
int start(const std::string& command, std::string_view input, pid_t& child) {
  const int file = memfd_create("alert", MFD_CLOEXEC);
  if (file < 0) return errno;
  const bool is_written = pwrite(file, input.data(), input.size(), 0) == std::ssize(input);
  const int error = is_written ? spawn_shell(command, file, child) : ENOMEM;
  close(file);
  return error;
}

}  // namespace

std::string run_remedy(const std::string& command, std::string_view input, Nanos limit,
                       const std::stop_token& stop) {
  pid_t child = 0;
  if (const int error = start(command, input, child))
    return "it could not start: " + std::generic_category().message(error);

  const auto started = std::chrono::steady_clock::now();
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (const Nanos taken = std::chrono::steady_clock::now() - started;
        taken > limit || stop.stop_requested()) {
      kill(-child, SIGKILL);
      waitpid(child, &status, 0);
      return fmt::format("it was killed after {}", format_duration(taken));
    }
    std::this_thread::sleep_for(kPoll);
  }
  if (WIFSIGNALED(status)) return fmt::format("it died of signal {}", WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("it exited with status {}", WEXITSTATUS(status));
}

}  // namespace lockstep::live
