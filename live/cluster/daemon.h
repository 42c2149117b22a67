#pragma once

#include <sys/resource.h>

#include <csignal>

namespace lockstep::live {

// There is a descriptor for each agent or ring, and the usual limit is 1,024.
inline void allow_many_files() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// Readies this process to run beside jobs until it is told to stop. Make it before any thread, so that
// threads leave the signals to this one.
class Daemon {
 public:
  Daemon() {
    sigemptyset(&stops_);
    sigaddset(&stops_, SIGINT);
    sigaddset(&stops_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops_, nullptr);
    // A failed write is dealt with where it happens, and Slurm sends a job's warnings to all of its steps.
    for (const int signal : {SIGPIPE, SIGXFSZ, SIGUSR1, SIGUSR2}) std::signal(signal, SIG_IGN);
    allow_many_files();
  }

  void wait_for_stop() const {
    int signal = 0;
    sigwait(&stops_, &signal);
  }

 private:
  sigset_t stops_;
};

}  // namespace lockstep::live
