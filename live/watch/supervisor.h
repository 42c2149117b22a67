#pragma once

#include <csignal>
#include <map>
#include <string>
#include <vector>

#include "core/error.h"
#include "live/watch/witness.h"

namespace lockstep::live {

struct Command {
  std::vector<std::string> words;
  std::vector<std::string> environment;  // NAME=VALUE
};

class CannotStart : public Error {
 public:
  CannotStart(const std::string& program, int error_number);
  int status;  // a shell's: 127 if there is no such program, and otherwise 126
};

// Replaces this process with the command. Throws CannotStart.
[[noreturn]] void become(const Command& command);

// Runs a command as if this process were not there: with its descriptors, its process group, and the handling
// of signals that it started with.
class Supervisor {
 public:
  // Takes over the signals for good. Make it before any thread, so that threads leave them to this one.
  Supervisor() = default;

  // Passes signals on until the command ends. Returns its status as a shell would. Throws CannotStart.
  int run(const Command& command);

 private:
  struct Signals {
    Signals();
    void restore() const;

    sigset_t awaited;
    sigset_t first_mask;
    std::map<int, sighandler_t> first_handlers;
  };

  [[nodiscard]] pid_t start(const Command& command) const;
  // Unless the job has had it too.
  void pass_on(int signal, pid_t job) const;

  Signals signals_;
  Witness witness_;
};

}  // namespace lockstep::live
