#pragma once

#include <atomic>
#include <thread>

namespace lockstep::probes::mpi_tuner {

// Keeps other communicators from being made while a method is forced. One that took the method on some of its
// members only would hang.
//
// A plain lock would deadlock, since members' threads take it in different orders and then wait for each
// other. So the tuner only tries to close the gate, and only once all members are known to be present.
class Gate {
 public:
  // Any number of threads may be inside.
  void enter() {
    for (int seen = 0; !inside_.compare_exchange_weak(seen, seen + 1);) {
      if (seen != kClosed) continue;
      std::this_thread::yield();
      seen = 0;
    }
  }
  void leave() { --inside_; }

  [[nodiscard]] bool try_to_close() {
    int nobody = 0;
    return inside_.compare_exchange_strong(nobody, kClosed);
  }
  void open() { inside_ = 0; }

 private:
  static constexpr int kClosed = -1;
  std::atomic<int> inside_;
};

inline constinit Gate gate;

}  // namespace lockstep::probes::mpi_tuner
