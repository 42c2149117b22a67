#pragma once

#include <sys/types.h>

namespace lockstep::live {

// Tells a signal that was sent to this process alone from one that went to all around it, as those of a
// terminal, `kill -PGID`, Slurm and systemd do. The kernel does not say which it was, so an idle child waits
// beside this process, and is asked whether it got the signal too.
class Witness {
 public:
  // The signals in question must be blocked.
  Witness();
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  // True once for each time that it got the signal. A no takes a twentieth of a second.
  [[nodiscard]] bool also_got(int signal) const;

 private:
  pid_t child_;
  int socket_;
};

}  // namespace lockstep::live
