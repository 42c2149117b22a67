#include "schedulers/stop.h"

#include <atomic>
#include <csignal>

#include "core/error.h"

namespace lockstep::schedulers {
namespace {

std::atomic<int> received = 0;
static_assert(decltype(received)::is_always_lock_free, "a signal handler writes it");

void note(int signal) { received = signal; }

}  // namespace

void stop_on_signals() {
  struct sigaction action{};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
  action.sa_flags |= static_cast<int>(SA_RESETHAND);
  sigaction(SIGTERM, &action, nullptr);
}

void stop_on_interrupt() {
  struct sigaction action{};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART | static_cast<int>(SA_RESETHAND);
  sigaction(SIGINT, &action, nullptr);
}

int stop_signal() { return received; }

void check_for_stop() {
  if (received != 0) throw Stopped("stopped by a signal. What was finished is kept: run it again to go on.");
}

}  // namespace lockstep::schedulers
