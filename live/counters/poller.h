#pragma once

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "core/units.h"

namespace lockstep::live {

// Calls a driver again and again on a thread of its own. The driver of a sick device may never return, so
// nothing waits long for that thread, and `read` has to own all that it uses.
template <class Reading>
class Poller {
 public:
  using Clock = std::chrono::steady_clock;

  Poller(Nanos pause, auto read) {
    std::thread([shared = shared_, pause, read = std::move(read)]() mutable {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      std::unique_lock lock(shared->mutex);
      do {
        shared->asked = Clock::now();
        lock.unlock();
        Reading reading = read();
        lock.lock();
        shared->latest = std::move(reading);
        shared->asked.reset();
        shared->changed.notify_all();
      } while (!shared->changed.wait_for(lock, pause, [&] { return shared->is_stopping; }));
    }).detach();
  }
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  // Gives a call in progress a moment, so that a healthy driver is not unloaded in the middle of one.
  ~Poller() {
    std::unique_lock lock(shared_->mutex);
    shared_->is_stopping = true;
    shared_->changed.notify_all();
    if (shared_->asked)
      shared_->changed.wait_until(lock, *shared_->asked + 500ms, [&] { return !shared_->asked; });
  }

  // Empty until the first call returns.
  [[nodiscard]] Reading latest() const {
    const std::scoped_lock lock(shared_->mutex);
    return shared_->latest;
  }
  // How long the call in progress has taken.
  [[nodiscard]] Nanos unanswered_for() const {
    const std::scoped_lock lock(shared_->mutex);
    return shared_->asked ? Clock::now() - *shared_->asked : Nanos{};
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    Reading latest;
    std::optional<Clock::time_point> asked;
    bool is_stopping = false;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace lockstep::live
