#include "live/watch/witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iterator>
#include <system_error>

namespace lockstep::live {
namespace {

// Otherwise `pkill lockstep` would reach the witness, and pass for a signal that the job has had.
void take_another_name() {
  constexpr std::string_view kName = "signal-witness";
  prctl(PR_SET_NAME, kName.data());
  std::ifstream arguments("/proc/self/cmdline");
  const auto length = static_cast<size_t>(std::distance(std::istreambuf_iterator(arguments), {}));
  std::memset(program_invocation_name, 0, length);
  if (length > kName.size()) kName.copy(program_invocation_name, kName.size());
}

[[noreturn]] void answer_until_closed(int socket) {
  // Slurm and systemd signal one process after another.
  constexpr timespec kPatience{.tv_nsec = 50'000'000};
  for (int signal = 0; recv(socket, &signal, sizeof signal, 0) == sizeof signal;) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    const int got = sigtimedwait(&only, nullptr, &kPatience);
    send(socket, &got, sizeof got, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

Witness::Witness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a pair of sockets");
  child_ = fork();
  if (child_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  socket_ = ends[child_ == 0 ? 0 : 1];
  close(ends[child_ == 0 ? 1 : 0]);
  if (child_ != 0) return;
  take_another_name();
  answer_until_closed(socket_);
}

Witness::~Witness() {
  close(socket_);
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
}

bool Witness::also_got(int signal) const {
  // It may have been stopped or killed, and a signal twice is better than none.
  constexpr int kLongestWaitMs = 2000;
  int got = 0;
  while (recv(socket_, &got, sizeof got, MSG_DONTWAIT) > 0) {  // answers that came too late
  }
  pollfd answer{.fd = socket_, .events = POLLIN};
  return send(socket_, &signal, sizeof signal, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
         poll(&answer, 1, kLongestWaitMs) > 0 && recv(socket_, &got, sizeof got, 0) > 0 && got == signal;
}

}  // namespace lockstep::live
