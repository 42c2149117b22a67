#include "live/watch/supervisor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <tuple>

namespace lockstep::live {
namespace {

constexpr int kSignalled = 128;

std::vector<char*> as_c_list(const std::vector<std::string>& texts) {
  std::vector<char*> list;
  list.reserve(texts.size() + 1);
  for (const std::string& text : texts) list.push_back(const_cast<char*>(text.c_str()));
  list.push_back(nullptr);
  return list;
}

// 0 if none is pending.
int take_pending(const sigset_t& signals) {
  constexpr timespec kAtOnce{};
  return std::max(0, sigtimedwait(&signals, nullptr, &kAtOnce));
}

}  // namespace

CannotStart::CannotStart(const std::string& program, int error_number)
    : Error(fmt::format("cannot run {}: {}. Check its path and its permissions.", program,
                        std::generic_category().message(error_number))),
      status(error_number == ENOENT ? 127 : 126) {}

void become(const Command& command) {
  execvpe(command.words[0].c_str(), as_c_list(command.words).data(), as_c_list(command.environment).data());
  throw CannotStart(command.words[0], errno);
}

Supervisor::Signals::Signals() {
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPWR,
                           SIGABRT, SIGXCPU, SIGVTALRM, SIGPROF, SIGIO, SIGURG, SIGWINCH})
    sigaddset(&awaited, signal);
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) sigaddset(&awaited, signal);
  pthread_sigmask(SIG_BLOCK, &awaited, &first_mask);

  // A write that fails here must not end this process before the job.
  for (const int signal : {SIGPIPE, SIGXFSZ}) first_handlers[signal] = std::signal(signal, SIG_IGN);
  // If it were ignored, the job's status would be lost.
  first_handlers[SIGCHLD] = std::signal(SIGCHLD, SIG_DFL);
}

void Supervisor::Signals::restore() const {
  for (const auto& [signal, handler] : first_handlers) std::signal(signal, handler);
  pthread_sigmask(SIG_SETMASK, &first_mask, nullptr);
}

pid_t Supervisor::start(const Command& command) const {
  // There are threads by now, so the child may not allocate.
  const std::vector<char*> words = as_c_list(command.words);
  const std::vector<char*> environment = as_c_list(command.environment);
  std::array<int, 2> excuse{};
  if (pipe2(excuse.data(), O_CLOEXEC) != 0) throw CannotStart(words[0], errno);

  const pid_t job = fork();
  if (job == 0) {
    signals_.restore();
    execvpe(words[0], words.data(), environment.data());
    const int error = errno;
    _exit(write(excuse[1], &error, sizeof error) > 0 ? 0 : 126);
  }
  int error = job < 0 ? errno : 0;
  close(excuse[1]);
  if (read(excuse[0], &error, sizeof error) > 0) waitpid(job, nullptr, 0);
  close(excuse[0]);
  if (error != 0) throw CannotStart(words[0], error);
  return job;
}

void Supervisor::pass_on(int signal, pid_t job) const {
  if (!witness_.also_got(signal) || getpgid(job) != getpgrp()) {
    kill(job, signal);
    return;
  }
  // timeout(1) signals its child and then the whole group, and means one signal by the two.
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  if (take_pending(only) != 0) std::ignore = witness_.also_got(signal);
}

int Supervisor::run(const Command& command) {
  // Nothing has started that could handle it.
  if (const int early = take_pending(signals_.awaited); early != 0 && early != SIGCHLD)
    return kSignalled + early;

  const pid_t job = start(command);
  int status = 0;
  while (waitpid(job, &status, WNOHANG) == 0) {
    const int signal = sigwaitinfo(&signals_.awaited, nullptr);
    if (signal > 0 && signal != SIGCHLD) pass_on(signal, job);
  }
  return WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace lockstep::live
